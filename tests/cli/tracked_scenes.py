"""Seeded detections, and the IDF1 that Lanner's tracker and supervision's ByteTrack reach on them.

Objects cross and hide each other. Hidden ones get low scores or are missed, boxes jitter, and there are false alarms.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Floats = NDArray[Any]
SIDES = np.array([960, 540])
FRAMES = 200


@dataclass
class Scene:
    objects: int
    speed: float  # pixels a frame
    turning: float  # radians a frame
    missed: float
    jitter: float  # of a box's side
    false_alarms: float  # in a frame


SCENES = {
    "crowded": Scene(50, 4, 0.05, 0.15, 0.06, 2),
    "fast": Scene(15, 10, 0.05, 0.05, 0.04, 1),
    "erratic": Scene(20, 7, 0.35, 0.1, 0.05, 1),
    "poor detector": Scene(15, 3, 0.03, 0.25, 0.08, 4),
}


def shared_areas(a: Floats, b: Floats) -> Floats:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return np.asarray(sides.clip(0).prod(2))


def areas(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(1))


def frames_of(scene: Scene, seed: int) -> Iterator[tuple[Floats, Floats, Floats]]:
    """The true boxes, in the order of their identities, and the detections' boxes and scores."""
    rng = np.random.default_rng(seed)
    count = scene.objects
    sizes = rng.uniform(30, 70, (count, 1)) * rng.uniform([0.8, 1], [1.2, 2], (count, 2))
    centres, headings = rng.uniform(0, SIDES, (count, 2)), rng.uniform(0, 2 * np.pi, count)
    speeds = scene.speed * rng.uniform(0.5, 1.5, (count, 1))
    for _ in range(FRAMES):
        home = SIDES / 2 - centres
        outside = (np.abs(home) > SIDES / 2).any(1)
        headings += rng.normal(0, scene.turning, count) + outside * 0.2 * np.sign(
            np.sin(np.arctan2(*home.T[::-1]) - headings)
        )
        centres += speeds * np.column_stack([np.cos(headings), np.sin(headings)])
        truth = np.hstack([centres - sizes / 2, centres + sizes / 2])
        hidden = np.tril(shared_areas(truth, truth), -1).max(1) / areas(truth)
        scores = (0.85 * (1 - hidden) + rng.normal(0, 0.1, count)).clip(0, 1)
        seen = (scores > 0.1) & (hidden < 0.85) & (rng.random(count) > scene.missed)
        boxes = truth + rng.normal(0, scene.jitter, (count, 4)) * np.tile(sizes, 2)
        corners = rng.uniform(0, SIDES, (rng.poisson(scene.false_alarms), 2))
        false = np.hstack([corners, corners + rng.uniform(30, 90, corners.shape)])
        yield truth, np.vstack([boxes[seen], false]), np.hstack([scores[seen], rng.uniform(0.1, 0.7, len(false))])


def idf1(frames: list[tuple[Floats, Floats, Floats]]) -> float:
    """From each frame's true boxes, tracked boxes and their ids, as in Ristani and others, 2016."""
    together: Counter[tuple[int, int]] = Counter()
    for truth, boxes, ids in frames:
        shared = shared_areas(truth, boxes)
        rows, columns = np.nonzero(shared >= 0.5 * (areas(truth)[:, None] + areas(boxes) - shared))
        together.update(zip(rows.tolist(), ids[columns].tolist(), strict=True))
    table = np.zeros(np.max(list(together), 0) + 1)
    for place, count in together.items():
        table[place] = count
    return float(
        2 * table[linear_sum_assignment(-table)].sum() / sum(len(truth) + len(ids) for truth, _, ids in frames)
    )


def scores_on(scene: Scene, seed: int) -> list[float]:
    """Lanner's, supervision's with its defaults, and supervision's with Lanner's threshold."""
    import supervision

    import lanner

    ours = lanner.Tracker()
    theirs = supervision.ByteTrack(), supervision.ByteTrack(track_activation_threshold=0.5)
    results: list[list[Any]] = [[], [], []]
    for truth, boxes, scores in frames_of(scene, seed):
        found = lanner.Detections(
            boxes.astype("f"), scores.astype("f"), np.zeros(len(boxes), int), lanner.Names(["a"] * len(boxes)), None
        )
        tracked = ours.update(found)
        results[0].append((truth, tracked.boxes, tracked.track_ids))
        for tracker, own in zip(theirs, results[1:], strict=True):
            other = tracker.update_with_detections(found.to_supervision())
            own.append((truth, other.xyxy, other.tracker_id))
    return [idf1(own) for own in results]
