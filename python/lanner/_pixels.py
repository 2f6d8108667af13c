"""Pictures as people hold them, brought to the upright 8-bit RGB that the command would read from their files."""

import contextlib
import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import type_name
from ._call import turn
from ._errors import UsageError, argument_error

Pixels = NDArray[np.uint8]
_CHANNELS = (1, 3, 4)


def _is_instance(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_batch(source: Any) -> bool:
    return getattr(source, "ndim", None) == 4


def _of_pil(image: Any) -> NDArray[Any]:
    from PIL import ImageOps

    upright: Any = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):
        return np.asarray(upright).astype(np.uint16)
    if upright.mode in ("I", "F"):
        return np.nan_to_num(np.asarray(upright, np.float32), posinf=0, neginf=0)
    has_alpha = "transparency" in upright.info or {"A", "a"} & set(upright.getbands())
    return np.asarray(upright.convert("RGBA" if has_alpha else "RGB"))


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
    return np.asarray(np.rint(values * 255).clip(0, 255), np.uint8)


def _array_of(source: Any) -> NDArray[Any]:
    with contextlib.suppress(ValueError):  # rows of different lengths
        if (samples := np.asarray(source)).dtype != object and samples.ndim > 0:
            return samples
    raise argument_error(
        "bad-value",
        f"an image cannot be {type_name(source)}",
        "give a path, an image file's bytes, a PIL image, a tensor or a uint8 array",
    )


def pixels_of(source: Any, deep_range: tuple[float, float, bool]) -> Pixels:
    """A copy, [H, W, 3]. `deep_range` is the model's range for deeper pictures, and whether that was measured."""
    encoded = source.read() if isinstance(source, io.IOBase) and not isinstance(source, io.TextIOBase) else source
    if isinstance(encoded, bytes | bytearray) or (isinstance(encoded, memoryview) and encoded.ndim == 1):
        with turn():
            from . import _core

            return _core.decoded(bytes(encoded), deep_range)
    is_pil = _is_instance(source, "PIL.Image", "Image")
    if is_pil:
        source = _of_pil(source)
    elif _is_instance(source, "torch", "Tensor"):
        source = _of_tensor(source)
    samples = _array_of(source)
    shape = samples.shape
    problem, remedy = f"the image is {samples.dtype} of shape {shape}", "give uint8 [height, width, 3], in RGB"
    if not (is_pil or samples.dtype in (np.uint8, np.uint16)):
        raise argument_error("bad-value", problem, remedy)
    if samples.ndim < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or not samples.size:
        raise UsageError(f"{problem}: {remedy}")
    with turn():
        from . import _core

        return _core.rgb_of(np.ascontiguousarray(np.atleast_3d(samples)), deep_range)
