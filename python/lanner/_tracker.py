"""Follows objects from frame to frame."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._arguments import checked
from ._call import turn, values_of
from ._detections import Detections, Names
from ._errors import UsageError

if TYPE_CHECKING:
    from . import _core

Line = str | Sequence[float]
"""Its two ends in pixels: x1, y1, x2, y2."""


def with_tracks(
    found: Detections, ids: Sequence[int], counts: _core.Counts, names: Sequence[str] | Mapping[int, str], line: bool
) -> Detections:
    tracks, crossings = counts
    both_ways = {label: crossings.get(label, [0, 0]) for label in tracks}
    return dataclasses.replace(
        found,
        track_ids=np.array(ids, np.int64),
        counts={names[label]: count for label, count in tracks.items()},
        crossings={names[label]: both for label, both in both_ways.items()} if line else None,
    )


class Tracker:
    """For detections from anywhere. `Model.stream(track=True)` has one built in.

    Detections from `threshold` up start and continue tracks. Those below it, down to 0.1, only continue them.
    It may be one for each class, such as a model's `class_thresholds`.
    `line` is x1, y1, x2, y2: its crossings are counted.
    """

    @checked()
    def __init__(
        self, threshold: float | Mapping[str, float] = 0.5, frames_per_second: float = 30, *, line: Line | None = None
    ) -> None:
        self._by_class, self._common = (dict(threshold), 0.5) if isinstance(threshold, Mapping) else ({}, threshold)
        if not (all(0 <= one <= 1 for one in (self._common, *self._by_class.values())) and frames_per_second > 0):
            raise UsageError("give a threshold from 0 to 1, and a frame rate above 0")
        with turn():
            from . import _core

            self._tracker = _core.Tracker(values_of({}, {"line": line}))
        self._has_line = line is not None
        self._rate = frames_per_second
        self._frame = -1
        self._names: dict[int, str] = {}
        self._class_ids: dict[int, int] = {}

    @checked()
    def update(self, found: Detections) -> Detections:
        """Takes the next frame's objects, and gives those that are sure or on a track, with their tracks' classes."""
        self._frame += 1
        labels = found.labels.tolist()
        self._names.update(zip(labels, found.names, strict=True))
        self._class_ids.update(
            zip(labels, labels if found.class_ids is None else found.class_ids.tolist(), strict=True)
        )
        size = (found.source.width, found.source.height) if found.source else (0, 0)
        rows = found._rows()
        rows[:, 6] = rows[:, 4] >= [self._by_class.get(name, self._common) for name in found.names]
        results = np.array(
            self._tracker.update(rows, found._poses(), self._frame / self._rate, *size), np.int64
        ).reshape(-1, 2)
        kept = np.flatnonzero(results[:, 0])
        ids, voted = results[kept].T
        found = dataclasses.replace(
            found[kept],
            labels=voted,
            names=Names(self._names[label] for label in voted),
            class_ids=np.array([self._class_ids[label] for label in voted], np.int64),
        )
        return with_tracks(found, ids.tolist(), self._tracker.counts(), self._names, self._has_line)
