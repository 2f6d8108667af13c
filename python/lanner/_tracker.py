"""Follows objects from frame to frame."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from ._call import turn
from ._detections import Detections
from ._errors import UsageError


def tracked(
    found: Detections, ids: Sequence[int], counts: Mapping[int, int], names: Sequence[str] | Mapping[int, str]
) -> Detections:
    """The objects whose id is not 0."""
    track_ids = np.array(ids, np.int64)
    by_name = {names[label]: count for label, count in counts.items()}
    return dataclasses.replace(found, track_ids=track_ids, counts=by_name)[np.flatnonzero(track_ids)]


class Tracker:
    """ByteTrack's method, for detections from anywhere. `Model.stream(track=True)` has one built in.

    Detections from `threshold` up start and continue tracks. Those below it, down to 0.1, only continue them.
    """

    def __init__(self, threshold: float = 0.5, frames_per_second: float = 30) -> None:
        if not (0 <= threshold <= 1 and frames_per_second > 0):
            raise UsageError("give a threshold from 0 to 1, and a frame rate above 0")
        with turn():
            from . import _core

            self._tracker = _core.Tracker(threshold, frames_per_second)
        self._frame = -1
        self._names: dict[int, str] = {}

    def update(self, found: Detections) -> Detections:
        """Takes the next frame's objects, and gives those that are on a track, with `track_ids` and `counts`."""
        self._frame += 1
        self._names.update(zip(found.labels.tolist(), found.names, strict=True))
        return tracked(found, self._tracker.update(found._rows(), self._frame), self._tracker.counts(), self._names)
