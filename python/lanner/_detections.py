"""One picture's objects, and what can be done with them."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import checked, type_name
from ._call import turn
from ._errors import UsageError, argument_error
from ._options import PathLike
from ._pixels import Pixels

if TYPE_CHECKING:
    from PIL import Image

    from . import _core


@dataclass(frozen=True, eq=False)
class Source:
    """The picture that objects are in."""

    file: str | None
    """An image, a video or a stream; None for a picture that was given in memory."""
    width: int
    height: int
    frame: int | None = None
    """In a video or a stream, counted from 0."""
    seconds: float | None = None
    """The frame's time."""
    is_labelled: bool = False
    """The objects are a dataset's labels."""
    _kept: Pixels | _core.Reading | None = field(default=None, repr=False)

    def pixels(self) -> Pixels:
        """Upright RGB, [H, W, 3]. An image file is read again for it."""
        if isinstance(self._kept, np.ndarray):
            return self._kept
        assert self.file is not None
        assert self._kept is not None
        with turn():
            from . import _core

            return _core.read_picture(os.fsencode(self.file), self._kept)


@dataclass(frozen=True)
class Skeleton:
    """The points of a class."""

    names: list[str]
    edges: list[tuple[int, int]] = field(default_factory=list)
    """Indices into `names`."""


@dataclass(frozen=True, eq=False)
class Detection:
    """One object."""

    name: str
    score: float
    box: NDArray[np.float32]
    """x1, y1, x2, y2 in the picture's pixels."""
    label: int
    """An index into the model's `classes`."""
    mask: NDArray[np.bool_] | None = field(repr=False)
    """[H, W], from a mask model."""
    track_id: int | None
    keypoints: NDArray[np.float32] | None = field(default=None, repr=False)
    """[K, 3], with just the points of its class."""
    obb: NDArray[np.float32] | None = field(default=None, repr=False)
    """A row of `Detections.obb`."""


class Names(list[str]):
    """A list of class names. Compared with one name, it gives a truth value for each: `found[found.names == "cat"]`."""

    def __eq__(self, other: object) -> Any:
        return np.array([name == other for name in self], np.bool_) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False)
class Detections:
    """One picture's objects, best first. Iterate over it, or index it as a NumPy array: `found[found.scores > 0.8]`."""

    boxes: NDArray[np.float32]
    """[N, 4]: x1, y1, x2, y2 in the picture's pixels."""
    scores: NDArray[np.float32]
    """[N], from 0 to 1."""
    labels: NDArray[np.int64]
    """Indices into the model's `classes`."""
    names: Names
    """Each object's class."""
    masks: NDArray[np.bool_] | None = field(repr=False)
    """[N, H, W], from a mask model."""
    keypoints: NDArray[np.float32] | None = field(default=None, kw_only=True, repr=False)
    """[N, K, 3]: x, y and a score, from 0.5 up where the point is there. A label's is its visibility: 0, 1 or 2.

    A class with fewer points than K has zeros for the rest.
    """
    skeletons: Mapping[str, Skeleton] | None = field(default=None, kw_only=True, repr=False)
    """Of each class that has keypoints."""
    obb: NDArray[np.float32] | None = field(default=None, kw_only=True, repr=False)
    """[N, 5]: the centre's x and y, the long and the short side, and clockwise degrees from -90 up to 90."""
    track_ids: NDArray[np.int64] | None = field(default=None, kw_only=True)
    """[N], where objects are tracked."""
    class_ids: NDArray[np.int64] | None = field(default=None, kw_only=True, repr=False)
    """The numbers that the dataset's own files give the classes."""
    counts: dict[str, int] | None = field(default=None, kw_only=True)
    """Where objects are tracked: how many tracks each class has had so far."""
    crossings: dict[str, list[int]] | None = field(default=None, kw_only=True)
    """With a line: how often each of those classes has crossed it so far, forward and backward."""
    source: Source | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", Names(self.names))

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | ArrayLike) -> Detections: ...
    def __getitem__(self, index: SupportsIndex | slice | ArrayLike) -> Detection | Detections:
        # A lone truth value comes of comparing `names` with a list, and would pass for a row's number.
        if isinstance(index, str | bool | float | np.bool_) or index is None:
            raise argument_error(
                "bad-value",
                f"an index cannot be {type_name(index)}",
                'choose a class with `found[found.names == "cat"]`, or several with `np.isin(found.names, [...])`',
            )
        if isinstance(index, int | np.integer):
            mask = None if self.masks is None else self.masks[index]
            track = None if self.track_ids is None else int(self.track_ids[index])
            score, label = float(self.scores[index]), int(self.labels[index])
            points = None if self.keypoints is None else self.keypoints[index, : len(self._skeleton(index).names)]
            obb = None if self.obb is None else self.obb[index]
            return Detection(self.names[index], score, self.boxes[index], label, mask, track, points, obb)
        chosen: Any = index if isinstance(index, slice) else np.asarray(index)
        if isinstance(chosen, np.ndarray) and chosen.ndim != 1:
            raise IndexError("give a number, a slice, a list of numbers, or one truth value for each object")
        rows = np.arange(len(self))[chosen if isinstance(chosen, slice) or chosen.size else []]
        arrays: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return dataclasses.replace(self, names=Names(self.names[row] for row in rows), **arrays)

    @functools.cached_property
    def areas(self) -> list[int] | None:
        """The pixels of each mask."""
        return None if self.masks is None else [int(np.count_nonzero(mask)) for mask in self.masks]

    @functools.cached_property
    def polygons(self) -> list[list[NDArray[np.float32]]] | None:
        """For each mask, the outlines of its parts: [K, 2] corners, within about a pixel. Holes are left out."""
        if self.masks is None:
            return None
        with turn():
            from . import _core

            outlines = [_core.outlines(self.masks, index) for index in range(len(self))]
        return [[np.array(part, np.float32).reshape(-1, 2) for part in parts] for parts in outlines]

    @property
    def corners(self) -> NDArray[np.float32] | None:
        """[N, 4, 2]: those of each oriented box, clockwise."""
        if self.obb is None:
            return None
        radians = np.radians(self.obb[:, 4:])
        cos, sin = np.cos(radians), np.sin(radians)
        across, down = self.obb[:, 2:3] * [-0.5, 0.5, 0.5, -0.5], self.obb[:, 3:4] * [-0.5, -0.5, 0.5, 0.5]
        offsets = np.stack([across * cos - down * sin, across * sin + down * cos], axis=-1)
        return np.asarray(self.obb[:, None, :2] + offsets, np.float32)

    def plot(self) -> Image.Image:
        """The picture with the objects drawn on it."""
        from PIL import Image

        return Image.fromarray(self._drawn())

    @checked()
    def save(self, file: PathLike) -> None:
        """Writes the drawn picture as .jpg or .png. It replaces only a picture that Lanner drew."""
        pixels = self._drawn()
        with turn():
            from . import _core

            _core.save_picture(os.fsencode(file), pixels)

    def to_dicts(self) -> list[dict[str, Any]]:
        """As the rows of predictions.json: `bbox` is x, y, width, height, and `segmentation` is COCO's RLE."""
        place = {name: getattr(self.source, name, None) for name in ("file", "frame", "seconds")}
        class_ids = self.labels if self.class_ids is None else self.class_ids
        rows = []
        with turn():
            from . import _core

            for index, one in enumerate(self):
                x1, y1, x2, y2 = one.box.tolist()
                row = place | {
                    "class": one.name,
                    "class_id": int(class_ids[index]),
                    "score": one.score,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "track_id": one.track_id,
                    "area": None if self.areas is None else self.areas[index],
                    "segmentation": None if self.masks is None else _core.rle(self.masks, index),
                    "keypoints": None if one.keypoints is None else one.keypoints.ravel().tolist(),
                    "obb": None if one.obb is None else one.obb.tolist(),
                }
                rows.append({key: value for key, value in row.items() if value is not None})
        return rows

    def to_coco(self, image_id: int | str = 0) -> list[dict[str, Any]]:
        """As the rows of a COCO results file."""
        keys = "bbox", "score", "segmentation", "keypoints", "obb"
        return [
            {"image_id": image_id, "category_id": row["class_id"]} | {key: row[key] for key in keys if key in row}
            for row in self.to_dicts()
        ]

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each object. The point "tip" has `tip_x`, `tip_y` and `tip_score`."""
        columns: dict[str, Any] = {"class": self.names, "label": self.labels, "score": self.scores}
        columns |= dict(zip(("x1", "y1", "x2", "y2"), self.boxes.T, strict=True))
        if self.track_ids is not None:
            columns["track_id"] = self.track_ids
        if self.areas is not None:
            columns["area"] = self.areas
        if self.obb is not None:
            columns |= dict(zip(("cx", "cy", "width", "height", "degrees"), self.obb.T, strict=True))
        columns |= self._point_columns()
        columns |= {name: [getattr(self.source, name, None)] * len(self) for name in ("file", "frame")}
        return importlib.import_module("pandas").DataFrame(columns)

    def to_supervision(self) -> Any:
        """A `supervision.Detections`. Its `data` has any oriented boxes as "xyxyxyxy", and any "keypoints"."""
        data = {"class_name": np.array(self.names, str), "xyxyxyxy": self.corners, "keypoints": self.keypoints}
        return importlib.import_module("supervision").Detections(
            xyxy=self.boxes,
            mask=self.masks,
            confidence=self.scores,
            class_id=self.labels,
            tracker_id=self.track_ids,
            data={key: value for key, value in data.items() if value is not None},
        )

    def to_supervision_keypoints(self) -> Any:
        """A `supervision.KeyPoints`. A point that is not there lies at 0, 0, where its annotators leave it out."""
        if self.keypoints is None:
            raise UsageError("these objects have no keypoints: take them from a model or a dataset that has")
        points = importlib.import_module("supervision").KeyPoints
        if len(self) == 0:
            return points.empty()
        scores = self.keypoints[..., 2]
        return points(
            xy=self.keypoints[..., :2] * (scores >= 0.5)[..., None],
            confidence=np.minimum(scores, 1),
            class_id=self.labels,
            data={"class_name": np.array(self.names, str)},
        )

    def _repr_png_(self) -> bytes | None:
        from PIL import Image

        if self.source is None:
            return None
        Image.fromarray(self._drawn(longest_side=800)).save(file := io.BytesIO(), "png")
        return file.getvalue()

    def _rows(self) -> NDArray[np.float64]:
        tracks = np.zeros(len(self)) if self.track_ids is None else self.track_ids
        columns = [self.boxes, self.scores, self.labels, tracks, *([] if self.obb is None else [self.obb])]
        return np.ascontiguousarray(np.column_stack(columns), np.float64)

    def _skeleton(self, index: SupportsIndex) -> Skeleton:
        if self.skeletons is not None:
            return self.skeletons.get(self.names[index], Skeleton([]))
        return Skeleton([str(point) for point in range(0 if self.keypoints is None else self.keypoints.shape[1])])

    def _poses(self) -> _core.Poses:
        if self.keypoints is None:
            return []
        skeletons = map(self._skeleton, range(len(self)))
        pairs = zip(skeletons, self.keypoints, strict=True)
        return [(own.names, own.edges, points[: len(own.names)].tolist()) for own, points in pairs]

    def _point_columns(self) -> dict[str, NDArray[np.float64]]:
        """NaN where an object's class has no such point."""
        poses = self._poses()
        lists = [own.names for own in (self.skeletons or {}).values()] + [names for names, _, _ in poses]
        tables = {name: np.full((len(self), 3), np.nan) for name in dict.fromkeys(n for names in lists for n in names)}
        for row, (names, _, points) in enumerate(poses):
            for name, point in zip(names, points, strict=True):
                tables[name][row] = point
        parts = "x", "y", "score"
        return {f"{name}_{part}": table[:, i] for name, table in tables.items() for i, part in enumerate(parts)}

    def _drawn(self, longest_side: int = 2**30) -> Pixels:
        if self.source is None:
            raise UsageError("these objects have no picture to be drawn on: take them from a model or a dataset")
        pixels = self.source.pixels()
        with turn():
            from . import _core

            with_scores = not self.source.is_labelled
            return _core.drawn(pixels, self._rows(), self.names, self.masks, self._poses(), with_scores, longest_side)


@dataclass(frozen=True)
class Vocabulary:
    """What a model or a dataset says of its objects."""

    names: Sequence[str]
    ids: Sequence[int]
    has_masks: bool
    has_obb: bool
    skeletons: Mapping[str, Skeleton]
    is_labelled: bool

    @classmethod
    def of(cls, facts: Mapping[str, Any], is_labelled: bool = False) -> Vocabulary:
        skeletons = {name: Skeleton(names, [(a, b) for a, b in edges]) for name, names, edges in facts["skeletons"]}
        return cls(facts["classes"], facts["class_ids"], facts["masks"], facts["oriented"], skeletons, is_labelled)

    def detections(self, own: _core.Annotated, pixels: Pixels | None = None) -> Detections:
        """Within a turn. `pixels` are those of a picture that has no file."""
        rows = np.array(own.rows()).reshape(-1, 7)
        width, height = own.size
        masks = None
        if self.has_masks:
            own.fill_masks(masks := np.zeros((len(rows), height, width), np.bool_))
        points = None
        if self.skeletons:
            most = max(len(one.names) for one in self.skeletons.values())
            own.fill_keypoints(points := np.zeros((len(rows), most, 3), np.float32))
        frame, seconds = (own.frame, own.seconds) if own.frame >= 0 else (None, None)
        kept = own.reading if pixels is None else pixels
        labels = rows[:, 5].astype(np.int64)
        return Detections(
            rows[:, :4].astype(np.float32),
            rows[:, 4].astype(np.float32),
            labels,
            Names(self.names[label] for label in labels),
            masks,
            keypoints=points,
            skeletons=self.skeletons or None,
            obb=np.array(own.oriented_rows(), np.float32).reshape(-1, 5) if self.has_obb else None,
            class_ids=np.array([self.ids[label] for label in labels], np.int64),
            source=Source(os.fsdecode(own.file) or None, width, height, frame, seconds, self.is_labelled, kept),
        )
