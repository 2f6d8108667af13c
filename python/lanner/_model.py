"""A model in memory."""

from __future__ import annotations

import itertools
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from ._arguments import checked
from ._call import Value, listening, turn, values_of
from ._detections import Detections, Skeleton, Vocabulary
from ._errors import UsageError
from ._events import OnProgress
from ._listener import Listener
from ._options import LoadOptions, PathLike
from ._pixels import Pixels, is_batch, pixels_of
from ._reports import ModelLike, path_of
from ._tracker import Line, with_tracks

if TYPE_CHECKING:
    from . import _core

_IMAGES_AT_ONCE = 16


class FindOptions(TypedDict, total=False):
    threshold: float | str | Mapping[str, float] | None
    max_detections: int
    tile: int
    only: PathLike | Sequence[str] | None
    iou: float | None
    row_per_class: bool


def _values_of(options: Mapping[str, object]) -> dict[str, Value]:
    """Here, a limit or a side of 0 is the model's own."""
    return values_of(
        {}, {name: value for name, value in options.items() if name not in ("max_detections", "tile") or value}
    )


class Model:
    """A model on its device, as `load` gives it."""

    @checked()
    def __init__(self, model: ModelLike, **options: Unpack[LoadOptions]) -> None:
        with listening() as listen:
            from . import _core

            self._model = _core.Model()
            facts = self._model.open(values_of({"MODEL": path_of(model)}, options), listen)
        self.name: str = facts["name"]
        """As `lanner models` lists it."""
        self.classes: list[str] = facts["classes"]
        self.has_masks: bool = facts["masks"]
        self.threshold: float = facts["threshold"]
        """The least score that is common to the classes."""
        self.class_thresholds: dict[str, float] = dict(zip(self.classes, facts["class_thresholds"], strict=True))
        """The least score that `predict` reports, for each class."""
        self._vocabulary = Vocabulary.of(facts)
        self.has_obb: bool = self._vocabulary.has_obb
        """It gives oriented boxes."""
        self.skeletons: dict[str, Skeleton] = dict(self._vocabulary.skeletons)
        """The points of each class that has keypoints."""
        self._deep_range = tuple(facts["pixel_range"])

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, image: list[Any] | tuple[Any, ...], *, progress: OnProgress = None, **options: Unpack[FindOptions]
    ) -> list[Detections]: ...
    @overload
    def predict(self, image: PathLike, *, progress: OnProgress = None, **options: Unpack[FindOptions]) -> Any: ...
    @overload
    def predict(self, image: object, *, progress: OnProgress = None, **options: Unpack[FindOptions]) -> Detections: ...
    @checked("predict")
    def predict(
        self, image: Any, *, progress: OnProgress = None, **options: Unpack[FindOptions]
    ) -> Detections | list[Detections]:
        """Gives Detections for a picture, and a list of them for a list, a folder or a batch.

        A picture is an image file by its path, its bytes or an open file; a PIL image; a tensor as torchvision has it;
        or a uint8 array: RGB or RGBA [H, W, C], or grey [H, W]. OpenCV's BGR needs `image[..., ::-1]`.

        Only objects that reach `class_thresholds` are given, unless `threshold` is lower.
        """
        pictures = self._pictures_in(image)
        if pictures is None:
            return self._find([image], options)[0]
        results: list[Detections] = []
        with Listener(progress) as listener:
            for first in range(0, len(pictures), _IMAGES_AT_ONCE):
                results += self._find(pictures[first : first + _IMAGES_AT_ONCE], options)
                listener(
                    "progress", ("predicting", len(results) / len(pictures), f"{len(results)}/{len(pictures)}", None)
                )
        return results

    @checked("predict")
    def stream(
        self,
        source: PathLike | int | Iterable[Any],
        *,
        track: bool = False,
        line: Line | None = None,
        every: int | None = None,
        **options: Unpack[FindOptions],
    ) -> Generator[Detections, None, None]:
        """Gives each frame's Detections as it comes, in bounded memory.

        `source` is a video file, a camera's number, an RTSP or HTTP address, "-" for standard input, a folder of
        images, or any iterable of pictures. Frames of a live stream are dropped while you or the model are busy,
        unless `every` is given. With `track`, each object has a track id. `line` is x1, y1, x2, y2: it tracks too,
        and counts the crossings.
        """
        from . import _core

        values = _values_of({**options, "track": track or line is not None, "line": line})
        if isinstance(source, int | str | os.PathLike):
            name = os.fsencode(f"/dev/video{source}" if isinstance(source, int) else source)
            with turn():
                is_moving = _core.is_moving(name)
            if is_moving:
                yield from self._watch(name, values | _values_of({"every": every}))
                return
            source = self._pictures_in(source) or [source]
        if every is not None and every < 1:
            raise UsageError(f"`every` cannot be {every}: give 1 or more")
        numbered = itertools.islice(enumerate(source), 0, None, every)
        if track or line is not None:
            yield from self._follow(numbered, values)
        else:
            yield from (self._find([picture], options)[0] for _, picture in numbered)

    def _pictures_in(self, source: Any) -> list[Any] | None:
        """None for a single picture."""
        from . import _core

        if isinstance(source, str | os.PathLike):
            if not os.path.isdir(source):
                return None
            with listening(progress=False) as listen:
                return list(map(os.fsdecode, _core.images_in(os.fsencode(source), listen)))
        if isinstance(source, list | tuple):
            # A list of rows of numbers is one picture.
            if source and isinstance(source[0], list | tuple):
                return None
            return [one for item in source for one in self._pictures_in(item) or [item]]
        return list(source) if is_batch(source) else None

    def _source_of(self, picture: Any) -> bytes | Pixels:
        from . import _core

        if not isinstance(picture, str | os.PathLike):
            return pixels_of(picture, self._deep_range)
        with turn():
            if _core.is_moving(name := os.fsencode(picture)):
                raise UsageError("`predict` takes still pictures: give a video, a stack or a stream to `stream`")
        return name

    def _find(self, pictures: Sequence[Any], options: Mapping[str, object]) -> list[Detections]:
        sources = [self._source_of(one) for one in pictures]
        with listening(progress=False) as listen:
            found = self._model.detect(sources, _values_of(options), listen)
            return [
                self._vocabulary.detections(own, None if isinstance(source, bytes) else source)
                for own, source in zip(found, sources, strict=True)
            ]

    def _tracked(
        self, found: Detections, own: _core.Annotated, counts: _core.Counts, values: dict[str, Value]
    ) -> Detections:
        return with_tracks(found, [int(row[6]) for row in own.rows()], counts, self.classes, "--line" in values)

    def _watch(self, source: bytes, values: dict[str, Value]) -> Generator[Detections, None, None]:
        from . import _core

        with turn():
            watcher = _core.Watcher(self._model, source, values)
        try:
            while True:
                with listening(progress=False) as listen:
                    if (own := watcher.next(listen)) is None:
                        return
                    found = self._vocabulary.detections(own, own.pixels())
                yield self._tracked(found, own, watcher.counts(), values) if values["--track"] == b"true" else found
        finally:
            watcher.close()

    def _follow(
        self, numbered: Iterable[tuple[int, Any]], values: dict[str, Value]
    ) -> Generator[Detections, None, None]:
        from . import _core

        with turn():
            follower = _core.Follower(self._model, values)
        for number, picture in numbered:
            source = self._source_of(picture)
            with listening(progress=False) as listen:
                own = follower.next([source], number, listen)
                found = self._vocabulary.detections(own, None if isinstance(source, bytes) else source)
            yield self._tracked(found, own, follower.counts(), values)


@checked("predict")
def load(model: ModelLike, **options: Unpack[LoadOptions]) -> Model:
    """Opens what `train` or `export` returns, a run folder, a weights file, or an ONNX file that Lanner wrote.

    The name of a model stands for its COCO weights.
    """
    return Model(model, **options)
