"""Pictures as people hold them, brought to the upright 8-bit RGB that the command would read from their files."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError

Pixels = NDArray[np.uint8]
_CHANNELS = (1, 3, 4)


def _is_instance(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_batch(source: Any) -> bool:
    return getattr(source, "ndim", None) == 4


def _in_eight_bits(samples: NDArray[Any], deep_range: tuple[float, float]) -> Pixels:
    low, high = deep_range
    scaled = (np.nan_to_num(samples, posinf=0, neginf=0) - float(low)) * (255 / (high - low) if high > low else 1)
    return np.asarray(np.rint(scaled).clip(0, 255), np.uint8)


def _of_pil(image: Any, deep_range: tuple[float, float]) -> Pixels:
    from PIL import ImageOps

    upright: Any = ImageOps.exif_transpose(image)
    if upright.mode.startswith(("I", "F")):
        return _in_eight_bits(np.asarray(upright), deep_range)
    upright.info.pop("transparency", None)
    return np.asarray(upright.convert("RGB"))


def _of_tensor(tensor: Any) -> NDArray[Any]:
    """As torchvision has them: channels first, and floats from 0 to 1."""
    tensor = tensor.detach().cpu()
    if tensor.ndim == 3 and tensor.shape[0] in _CHANNELS:
        tensor = tensor.permute(1, 2, 0)
    if not tensor.is_floating_point():
        return np.asarray(tensor)
    values = np.asarray(tensor.float())
    if not ((values > -0.01) & (values < 1.01)).all():
        raise UsageError("the tensor has values outside 0 to 1: give it before it is normalised, or as uint8")
    return _in_eight_bits(values, (0, 1))


def pixels_of(source: Any, deep_range: tuple[float, float]) -> Pixels:
    """A copy, [H, W, 3]. `deep_range` has the values of a deeper image that become 0 and 255."""
    if _is_instance(source, "PIL.Image", "Image"):
        source = _of_pil(source, deep_range)
    elif _is_instance(source, "torch", "Tensor"):
        source = _of_tensor(source)
    samples = np.asarray(source)
    shape = samples.shape
    if (
        samples.dtype not in (np.uint8, np.uint16)
        or samples.ndim < 2
        or shape[2:] not in ((), (1,), (3,), (4,))
        or not samples.size
    ):
        raise UsageError(f"the image is {samples.dtype} of shape {shape}: give uint8 [height, width, 3], in RGB")
    pixels = samples if samples.dtype == np.uint8 else _in_eight_bits(samples, deep_range)
    return np.array(np.broadcast_to(np.atleast_3d(pixels)[..., :3], (*shape[:2], 3)), order="C")
