"""A model in memory, for arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

from ._call import document_of, listener, turn, values_of
from ._errors import UsageError
from ._options import LoadOptions, PathLike

# The `lanner` command imports this package, and should not wait for NumPy.
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    import numpy as np
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """One image's objects, best first."""

    boxes: NDArray[np.float32]
    """[N, 4]: x1, y1, x2, y2 in the image's pixels."""
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]
    """Indices into the model's `classes`."""
    names: list[str]
    masks: NDArray[np.bool_] | None
    """[N, H, W], from a mask model."""

    def __len__(self) -> int:
        return len(self.names)


class Model:
    """`class_thresholds` has the least score that `predict` reports for each class, and `threshold` the common one."""

    def __init__(self, model: PathLike, **options: Unpack[LoadOptions]) -> None:
        with turn():
            from . import _core

            self._model = _core.Model()
            facts = document_of(self._model.open(values_of({"MODEL": model}, options), listener()))
        self.name: str = facts["name"]
        self.classes: list[str] = facts["classes"]
        self.has_masks: bool = facts["masks"]
        self.threshold: float = facts["threshold"]
        self.class_thresholds: dict[str, float] = dict(zip(self.classes, facts["class_thresholds"], strict=True))

    def predict(
        self,
        image: ArrayLike,
        *,
        threshold: float | Mapping[str, float] | None = None,
        max_detections: int = 0,
        tile: int = 0,
        only: Sequence[str] | None = None,
        iou: float | None = None,
    ) -> Detections:
        """`image` is uint8: RGB or RGBA [H, W, C], or grey [H, W]. OpenCV's BGR needs `image[..., ::-1]`."""
        import numpy as np

        pixels = np.asarray(image)
        shape = pixels.shape
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or pixels.size == 0:
            raise UsageError(f"the image is {pixels.dtype} of shape {shape}: give uint8 [height, width, 3], in RGB")
        pixels = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(pixels)[..., :3], (*shape[:2], 3)))
        masks = None
        options = {
            "threshold": threshold,
            "max_detections": max_detections or None,
            "tile": tile or None,
            "only": only,
            "iou": iou,
        }
        with turn():
            found = document_of(self._model.find(pixels, values_of({}, options), listener()))
            rows = np.array(found["rows"], np.float32).reshape(-1, 6)
            if self.has_masks:
                masks = np.zeros((len(rows), *shape[:2]), np.bool_)
                self._model.fill_masks(masks)
        labels = rows[:, 5].astype(np.int64)
        return Detections(rows[:, :4].copy(), rows[:, 4].copy(), labels, [self.classes[i] for i in labels], masks)


def load(model: PathLike, **options: Unpack[LoadOptions]) -> Model:
    """Opens a run folder, a weights file, an ONNX file that Lanner wrote, or a model's COCO weights by its name."""
    return Model(model, **options)
