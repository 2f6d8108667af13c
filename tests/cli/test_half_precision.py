"""Fixed files with every node in fp16, as `trtexec --fp16` may run them."""

import json
import shlex
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorrt_limits
from half_nodes import HalfSession
from PIL import Image
from programs import Program
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from same_rows import Rounding, Rows, has_twin, of_image

# SOLOv2's grid stretches with the canvas, so on a wide one it finds nothing.
CANVASES = {
    "mask-rcnn-lite": "1152x96",
    "solov2-lite": "96x96",
    "condinst-lite": "1152x96",
    "yolov6-n": "1152x96",
    "quick-seg": "1152x96",
    "live-seg": "1152x96",
    "rf-detr-seg-nano": "48x48",
    "quick-pose": "96x96",
    "live-obb": "1152x96",
}


def export_fixed(lanner: Program, model: str | Path, file: Path, *options: object) -> Path:
    photo = "data/val/images/0.jpg"
    lanner("export", model, "--out", file, "--profile", "fixed", "--max-detections", 30, "--images", photo, *options)
    return file


def side_by_side(lanner: Program, shape: list[int], first: int = 0) -> np.ndarray:
    """A canvas that is full of pictures at the size of training, so that a norm sees what it saw there."""
    height, width = shape[2:]
    size = (96, 72) if height >= 96 else (width, height)
    files = [lanner.folder / f"data/val/images/{(first + index) % 6}.jpg" for index in range(width // size[0])]
    strip = np.hstack([cv2.resize(np.asarray(Image.open(file)), size) for file in files])
    canvas = np.pad(strip, ((0, height - size[1]), (0, 0), (0, 0)), constant_values=114)
    return np.ascontiguousarray(canvas.transpose(2, 0, 1)[None], np.float32)


def overlaps(own: Rows, other: Rows) -> np.ndarray:
    a, b = own["boxes"][:, None], other["boxes"][None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(2)
    return shared / ((a[..., 2:] - a[..., :2]).prod(2) + (b[..., 2:] - b[..., :2]).prod(2) - shared + 1e-9)


def assert_bears_fp16(lanner: Program, file: Path) -> Rows:
    """No value overflows, no sure object comes or goes, and the typical row hardly moves. Gives the last canvas's rows.

    Not every row can stay: from 1,024 on, coordinates are whole numbers, and of two close candidates either may win.
    """
    plain, half = onnxruntime.InferenceSession(file), HalfSession(file)
    thresholds = np.array(json.loads(plain.get_modelmeta().custom_metadata_map["class_thresholds"]))
    shape = plain.get_inputs()[0].shape
    twins = []
    for first in range(1 if shape[3] > 96 else 4):
        pixels = side_by_side(lanner, shape, first)
        wanted = of_image(dict(zip(half.names, plain.run(None, {"images": pixels}), strict=True)), 0)
        found = of_image(half(pixels), 0)
        assert half.faults == []
        assert (found["scores"] == found["scores"].astype(np.float16)).all(), "the runtime did not round"
        for own, other in (found, wanted), (wanted, found):
            is_sure = own["scores"] > (1 + thresholds[own["labels"]]) / 2
            same_object = (own["labels"][:, None] == other["labels"]) & (overlaps(own, other) > 0.5)
            assert same_object.any(1)[is_sure].all(), (own, other)
            is_strong = own["scores"] > min(0.1, own["scores"].max(initial=0) / 2)
            twins += list(has_twin(own, other, Rounding(box=1.5, score=0.02, mask=0.05))[is_strong])
    assert len(twins) >= 4
    assert np.mean(twins) >= 0.7
    return found


@pytest.mark.parametrize("model", CANVASES)
def test_each_family_finds_the_same(model, run_of, tmp_path):
    lanner = run_of(model)[0]
    assert_bears_fp16(lanner, export_fixed(lanner, "run", tmp_path / "a.onnx", "--canvas", CANVASES[model]))


def weights_of(lanner: Program) -> tuple[dict[str, np.ndarray], dict]:
    file = lanner.folder / "run/best.safetensors"
    return load_file(file), json.loads(safe_open(file, "np").metadata()["lanner_model"])


def saved(tensors: dict[str, np.ndarray], description: dict, file: Path) -> Path:
    save_file(tensors, file, {"format_version": "3", "lanner_model": json.dumps(description)})
    return file


def test_thousands_of_classes(run_of, tmp_path):
    lanner = run_of("yolov6-n")[0]
    tensors, description = weights_of(lanner)
    # Red is 2,049 and green 2,051, neither of which fp16 has. The others never score.
    sources = np.zeros(2052, int)
    sources[2051] = 1
    for name in [name for name in tensors if "cls_preds" in name]:
        tensors[name] = tensors[name][sources]
        if name.endswith("bias"):
            tensors[name][[*range(2049), 2050]] = -100
    description["classes"] = [{"name": str(index), "id": index} for index in range(len(sources))]
    for key in "class_thresholds", "calibration":
        description[key] = description[key] and [description[key][source] for source in sources]
    weights = saved(tensors, description, tmp_path / "many.safetensors")
    assert assert_bears_fp16(lanner, export_fixed(lanner, weights, tmp_path / "a.onnx"))["labels"][0] == 2051


@pytest.mark.parametrize(
    ("model", "canvas", "opset", "changes"),
    [
        ("faster-rcnn-lite", "1152x96", 11, {"rpn.head.bbox_pred.bias": np.tile([0, 0, 3, 3], 6)}),
        ("solov2-lite", "768x128", 11, {"cate_pred.bias": 4}),
        ("yolov6-n", "768x128", 11, {"reg_preds": 40}),
        ("quick-seg", "768x128", 11, {"sides.bias": 5, "cls_token": 1000 * np.eye(384)[0]}),
        ("quick-seg", "96x96", 17, {"cls_token": 1000 * np.eye(384)[0]}),
    ],
)
def test_large_boxes_and_activations_do_not_overflow(model, canvas, opset, changes, run_of, tmp_path):
    lanner = run_of(model)[0]
    tensors, description = weights_of(lanner)
    for part, change in changes.items():
        names = [name for name in tensors if part in name and not name.endswith("weight")]
        assert names
        tensors |= {name: (tensors[name] + change).astype(np.float32) for name in names}
    weights = saved(tensors, description, tmp_path / "large.safetensors")
    file = export_fixed(lanner, weights, tmp_path / "a.onnx", "--opset", opset, "--canvas", canvas)
    half = HalfSession(file)
    assert half(side_by_side(lanner, half.session.get_inputs()[0].shape))["count"] > 0
    assert half.faults == []
    assert tensorrt_limits.objections(file) == set()
    assert ("LayerNormalization" in {node.op_type for node in onnx.load(file).graph.node}) == (opset == 17)


def test_export_gives_the_trtexec_line(run_of, tmp_path):
    file = tmp_path / "Bob's $HOME.onnx"
    lanner = run_of("faster-rcnn-lite")[0]
    words = "export", "run", "--out", file, "--profile", "fixed", "--images", "data/val/images/0.jpg"
    line = lanner.json(*words)["trtexec"]
    assert shlex.split(line) == ["trtexec", f"--onnx={file}", f"--saveEngine={file.with_suffix('.engine')}", "--fp16"]
    assert line in lanner(*words).stdout
