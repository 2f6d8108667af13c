"""`lanner predict` for each further image, from JPEG files: beside torchvision, and beside its own exports."""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from _harness import CHECKOUT, LANNER, THREADS, run, starting_weights, timed, write_dataset
from _table import Row, faster, print_table

RUNTIMES = ("ONNX Runtime", "OpenVINO")


def torchvision(weights: str, *images: str) -> None:
    import torch
    from safetensors.torch import load_file
    from torchvision.io import decode_image
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    torch.set_num_threads(THREADS)
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 4).eval()
    model.load_state_dict(load_file(weights))
    ends = []
    with torch.inference_mode():
        for image in images:
            model([decode_image(image) / 255])
            ends.append(time.perf_counter())
    print((ends[-1] - ends[0]) / (len(images) - 1))


def exported(runtime: str, file: str, *images: str) -> None:
    """A plain client of a fixed file. A thread decodes ahead."""
    from concurrent.futures import ThreadPoolExecutor

    import cv2
    import numpy as np
    import onnxruntime
    import openvino

    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(file, options)
    name, (_, _, height, width) = session.get_inputs()[0].name, session.get_inputs()[0].shape
    if runtime == "OpenVINO":
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "ENABLE_HYPER_THREADING": True}
        compiled = openvino.Core().compile_model(file, "CPU", settings)

    def canvas_of(image: str) -> Any:
        pixels: Any = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
        scale = min(width / pixels.shape[1], height / pixels.shape[0])
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale)
        canvas = np.full((1, 3, height, width), 114, np.float32)
        canvas[0, :, : pixels.shape[0], : pixels.shape[1]] = pixels.transpose(2, 0, 1)
        return canvas

    ends = []
    with ThreadPoolExecutor(1) as reader:
        for canvas in reader.map(canvas_of, images):
            compiled(canvas) if runtime == "OpenVINO" else session.run(None, {name: canvas})
            ends.append(time.perf_counter())
    print((ends[-1] - ends[2]) / (len(images) - 3))


def client_milliseconds(runtime: str, file: Path, images: Sequence[Path]) -> float:
    python = CHECKOUT / ".toolchain" / "pypi" / "bin" / "python"
    return 1000 * float(run(python, __file__, runtime, file, *images)[0])


def rows_beside_exports(model: str, size: int, count: int, in_8_bits: bool = False) -> Iterator[Row]:
    """Neither side draws, and neither counts loading the model."""
    times: dict[str, list[float]] = {side: [] for side in ("Lanner", *RUNTIMES)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = write_dataset(folder / "data", [(640, 480, 8)] * count, grain=True)
        few = write_dataset(folder / "few", [(640, 480, 8)] * 2)
        start = ("--weights", "none", "--size", size, "--batch", 2, "--device", "cpu")
        # A timed run that is for a rate always gives weights that predict in 8 bits.
        length = ("--time", "15s", "--fps", 2, "--lr", 1e-9) if in_8_bits else ("--steps", 1, "--eval-every", 0)
        run(LANNER, "train", few, "--out", folder / "run", "--model", model, *start, *length, "--json")
        run(LANNER, "export", folder / "run", "--out", folder / "model.onnx", "--profile", "fixed", "--json")
        images = sorted((data / "val" / "images").iterdir())
        options = ("--out", folder / "found", "--no-pictures", "--device", "cpu", "--json")
        for _ in range(3):
            times["Lanner"].append(
                run(LANNER, "predict", folder / "run", *images, *options)[0]["milliseconds_per_image"]
            )
            for runtime in RUNTIMES:
                times[runtime].append(client_milliseconds(runtime, folder / "model.onnx", images))
    for runtime in RUNTIMES:
        work = f"`predict`, `{model}` at {size}{' in 8 bits' * in_8_bits}, an image"
        yield faster(
            work, f"its export in {runtime}", times["Lanner"], times[runtime], "1.5" if in_8_bits else "1", "ms"
        )


def rows() -> Iterator[Row]:
    yield from rows_beside_exports("yolov6-n", 640, 64)
    yield from rows_beside_exports("quick", 448, 24)
    yield from rows_beside_exports("quick", 448, 24, in_8_bits=True)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = write_dataset(folder / "data", [(640, 480, 8)] * 5)
        weights = starting_weights("faster-rcnn-r50", data, folder)
        images = sorted((data / "val" / "images").iterdir())
        options = ("--size", "800x1333", "--out", folder / "found", "--no-pictures", "--device", "cpu", "--json")
        for _ in range(3):
            one, five = (timed(LANNER, "predict", weights, *images[:count], *options) for count in (1, 5))
            ours.append((five - one) / 4)
            theirs.append(run(sys.executable, __file__, "torchvision", weights, *images[:3])[0])
    yield faster("`predict`, `faster-rcnn-r50`, an image", "torchvision", ours, theirs, "2")


if __name__ == "__main__":
    if sys.argv[1:2] == ["torchvision"]:
        torchvision(*sys.argv[2:])
    else:
        exported(*sys.argv[1:]) if sys.argv[1:] else print_table(rows())
