"""The tracker and the counting line, on detections whose objects are known."""

import json

import numpy as np
import pytest

import lanner as package

WIDTH, HEIGHT = 640, 480
MIDDLE = 320, 0, 320, HEIGHT


def detections(*rows):
    """Each row is x, y and a score, and may go on with a class and a side."""
    rows = [(*row, *("a", 40)[len(row) - 3 :]) for row in rows]
    boxes = np.array([[x, y, x + side, y + side] for x, y, _, _, side in rows], np.float32).reshape(-1, 4)
    return package.Detections(
        boxes.clip(0, np.float32([WIDTH, HEIGHT] * 2)),
        np.array([row[2] for row in rows], np.float32),
        np.array([ord(row[3]) - ord("a") for row in rows], int),
        [row[3] for row in rows],
        None,
        source=package.Source(None, WIDTH, HEIGHT),
    )


def test_tracks_survive_a_crossing_doubt_and_a_gap_and_false_alarms_are_not_counted():
    tracker = package.Tracker()
    for frame in range(60):
        rightward = [] if 28 <= frame <= 36 else [(20 + 5 * frame, 100, 0.2 if 10 <= frame < 20 else 0.9)]
        alarm = [(500, 300 + 50 * (frame % 3), 0.9)] * (frame % 7 == 3)
        found = tracker.update(detections((320 - 5 * frame, 104, 0.9), *rightward, *alarm, (580, 20, 0.3)))
        assert found.track_ids.tolist()[: 1 + len(rightward)] == [1, 2][: 1 + len(rightward)], frame
        assert len(found) == 1 + len(rightward) + len(alarm)
    assert found.counts == {"a": 2}


def test_a_tracks_class_is_a_vote():
    tracker = package.Tracker()
    for frame in range(20):
        found = tracker.update(detections((100 + 3 * frame, 100, 0.8, "b" if frame % 4 == 3 else "a")))
        assert (found.names, found.labels.tolist(), found.track_ids.tolist()) == (["a"], [0], [1])
    assert found.counts == {"a": 1}


@pytest.mark.parametrize("widths", [0.05, 0.3, 0.8, 1.5, 3])
@pytest.mark.parametrize("count", [1, 11, 120])
def test_objects_on_a_belt_keep_their_ids_and_are_counted_once(widths, count):
    for seed in range(1 if widths < 0.1 else 4):
        rng = np.random.default_rng(seed)
        cells = rng.permutation(30 * 6)[:count]
        places = np.column_stack([cells // 6 * 75 + WIDTH, cells % 6 * 75]) + rng.uniform(8, 28, (count, 2))
        sides, kinds = rng.uniform(34, 46, count), rng.choice(["a", "b"], count)
        tracker, ids = package.Tracker(line=MIDDLE), [set() for _ in places]
        for moved in np.arange(0, 30 * 75 + WIDTH + 200, 40 * widths):
            shown = np.flatnonzero((places[:, 0] - moved > -20) & (places[:, 0] - moved < WIDTH - 15))
            jitter = rng.normal(0, 0.7, (count, 2))
            found = tracker.update(
                detections(*((*(places[i] + jitter[i] - (moved, 0)), 0.9, kinds[i], sides[i]) for i in shown))
            )
            for index, own in zip(shown, found.track_ids, strict=True):
                ids[index].add(own)
        wanted = {kind: int((kinds == kind).sum()) for kind in set(kinds)}
        assert found.crossings == {kind: [0, number] for kind, number in wanted.items()}, seed
        assert found.counts == wanted, seed
        assert sum(len(own) > 1 for own in ids) <= (widths > 1), seed


def test_fast_traffic_in_two_lanes_beside_parked_cars():
    tracker = package.Tracker(line=MIDDLE)
    for frame in range(60):
        parked = [(60 + 110 * place, 400, 0.9, "b") for place in range(5)]
        east = [(55 * frame - 260 * car - 40, 100, 0.9) for car in range(8)]
        west = [(WIDTH - 70 * frame + 400 * car, 220, 0.9) for car in range(5)]
        found = tracker.update(detections(*parked, *(row for row in east + west if -20 < row[0] < WIDTH - 20)))
    assert (found.counts, found.crossings) == ({"a": 13, "b": 5}, {"a": [8, 5], "b": [0, 0]})


def test_only_a_whole_crossing_between_the_ends_counts():
    tracker = package.Tracker(line=(320, 0, 320, 300))
    for frame in range(80):
        trembling, there_and_back = 300 + 3 * (-1) ** frame, 380 - 4 * abs(frame - 40)
        found = tracker.update(
            detections((trembling, 20, 0.9), (there_and_back, 150, 0.9, "b"), (100 + 5 * frame, 400, 0.9, "c"))
        )
    assert found.crossings == {"a": [0, 0], "b": [1, 1], "c": [0, 0]}


@pytest.mark.parametrize("line", ["1,2,3", "0.5,0,0.5,1", "a,b,c,d", (5, 5, 5, 5)])
def test_a_line_is_two_points_in_pixels(line):
    with pytest.raises(package.UsageError, match="line"):
        package.Tracker(line=line)


def test_the_tracker_does_as_well_as_supervisions(in_pypi_python):
    code = "from tracked_scenes import *; print([scores_on(scene, 0) for scene in SCENES.values()])"
    ours, *theirs = np.mean(json.loads(in_pypi_python("-c", code)), 0)
    assert 0.5 < max(theirs) < min(ours, 0.9)
