"""A model in memory."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack, overload

from ._call import Value, listening, turn, values_of
from ._detections import Detections, Vocabulary
from ._errors import UsageError
from ._events import OnProgress
from ._listener import Listener
from ._options import LoadOptions, PathLike
from ._pixels import is_batch, pixels_of
from ._tracker import tracked

_IMAGES_AT_ONCE = 16


class FindOptions(TypedDict, total=False):
    threshold: float | Mapping[str, float] | None
    max_detections: int
    tile: int
    only: Sequence[str] | None
    iou: float | None


def _values_of(options: Mapping[str, object]) -> dict[str, Value]:
    """Here, a limit or a side of 0 is the model's own."""
    return values_of(
        {}, {name: value for name, value in options.items() if value or name not in ("max_detections", "tile")}
    )


class Model:
    """`class_thresholds` has the least score that `predict` reports for each class, and `threshold` the common one."""

    def __init__(self, model: PathLike, **options: Unpack[LoadOptions]) -> None:
        with listening() as listen:
            from . import _core

            self._model = _core.Model()
            facts = self._model.open(values_of({"MODEL": model}, options), listen)
        self.name: str = facts["name"]
        self.classes: list[str] = facts["classes"]
        self.has_masks: bool = facts["masks"]
        self.threshold: float = facts["threshold"]
        self.class_thresholds: dict[str, float] = dict(zip(self.classes, facts["class_thresholds"], strict=True))
        self._vocabulary = Vocabulary(self.classes, facts["class_ids"], self.has_masks)
        self._deep_range = tuple(facts["pixel_range"])

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, image: list[Any] | tuple[Any, ...], *, progress: OnProgress = None, **options: Unpack[FindOptions]
    ) -> list[Detections]: ...
    @overload
    def predict(self, image: PathLike, *, progress: OnProgress = None, **options: Unpack[FindOptions]) -> Any: ...
    @overload
    def predict(self, image: object, *, progress: OnProgress = None, **options: Unpack[FindOptions]) -> Detections: ...
    def predict(
        self,
        image: Any,
        *,
        threshold: float | Mapping[str, float] | None = None,
        max_detections: int = 0,
        tile: int = 0,
        progress: OnProgress = None,
        **more: Any,
    ) -> Detections | list[Detections]:
        """Gives Detections for a picture, and a list of them for a list, a folder or a batch.

        A picture is an image file, a PIL image, a tensor as torchvision has it, or a uint8 array: RGB or RGBA
        [H, W, C], or grey [H, W]. OpenCV's BGR needs `image[..., ::-1]`.
        """
        options = {"threshold": threshold, "max_detections": max_detections, "tile": tile, **more}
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

    def stream(
        self,
        source: PathLike | int | Iterable[Any],
        *,
        track: bool = False,
        every: int | None = None,
        **options: Unpack[FindOptions],
    ) -> Generator[Detections, None, None]:
        """Gives each frame's Detections as it comes, in bounded memory.

        `source` is a video file, a camera's number, an RTSP or HTTP address, "-" for standard input, a folder of
        images, or any iterable of pictures. Frames of a live stream are dropped while you or the model are busy,
        unless `every` is given. With `track`, each object has a track id.
        """
        from . import _core

        if isinstance(source, int | str | os.PathLike):
            name = os.fsencode(f"/dev/video{source}" if isinstance(source, int) else source)
            if _core.is_moving(name):
                yield from self._watch(name, _values_of({**options, "track": track, "every": every}), track)
                return
            source = self._pictures_in(source) or [source]
        yield from self._follow(source, options, 1 if every is None else every, track)

    def _pictures_in(self, source: Any) -> list[Any] | None:
        """None for a single picture."""
        from . import _core

        if isinstance(source, str | os.PathLike):
            return list(map(os.fsdecode, _core.images_in(os.fsencode(source)))) if os.path.isdir(source) else None
        if isinstance(source, list | tuple):
            # A list of rows of numbers is one picture.
            if source and isinstance(source[0], list | tuple):
                return None
            return [one for item in source for one in self._pictures_in(item) or [item]]
        return list(source) if is_batch(source) else None

    def _find(self, pictures: Sequence[Any], options: Mapping[str, object]) -> list[Detections]:
        from . import _core

        sources = [
            os.fsencode(one) if isinstance(one, str | os.PathLike) else pixels_of(one, self._deep_range)
            for one in pictures
        ]
        if any(isinstance(one, bytes) and _core.is_moving(one) for one in sources):
            raise UsageError("`predict` takes still pictures: give a video or a stream to `stream`")
        with listening(progress=False) as listen:
            found = self._model.find(sources, _values_of(options), listen)
            return [
                self._vocabulary.detections(own, None if isinstance(source, bytes) else source)
                for own, source in zip(found, sources, strict=True)
            ]

    def _watch(self, source: bytes, values: dict[str, Value], track: bool) -> Generator[Detections, None, None]:
        from . import _core

        with turn():
            watcher = _core.Watcher(self._model, source, values)
        try:
            while True:
                with listening(progress=False) as listen:
                    if (own := watcher.next(listen)) is None:
                        return
                    found = self._vocabulary.detections(own, own.pixels())
                if track:
                    found = tracked(found, [int(row[6]) for row in own.rows()], watcher.counts(), self.classes)
                yield found
        finally:
            watcher.close()

    def _follow(
        self, pictures: Iterable[Any], options: FindOptions, every: int, track: bool
    ) -> Generator[Detections, None, None]:
        from . import _core

        if every < 1:
            raise UsageError(f"`every` cannot be {every}: give 1 or more")
        tracking = _core.Tracking(self._model, _values_of(options))
        if track:
            options = {**options, "threshold": tracking.least_score}
        for frame, picture in enumerate(pictures):
            if frame % every == 0:
                found = self._find([picture], options)[0]
                yield (
                    tracked(found, tracking.update(found._rows(), frame), tracking.counts(), self.classes)
                    if track
                    else found
                )


def load(model: PathLike, **options: Unpack[LoadOptions]) -> Model:
    """Opens a run folder, a weights file, an ONNX file that Lanner wrote, or a model's COCO weights by its name."""
    return Model(model, **options)
