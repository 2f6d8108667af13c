"""The fixed profile in other runtimes, and files in fp16 and int8."""

import json
from functools import cache
from itertools import cycle

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorrt_limits
from PIL import Image
from programs import CHECKOUT
from same_rows import Rounding, assert_same_rows, of_image

LIMIT = 20
SHAPES = "masks", "keypoints", "obb"
FAMILIES = (
    "faster-rcnn-lite",
    "mask-rcnn-lite",
    "solov2-lite",
    "condinst-lite",
    "yolov6-n",
    "quick-seg",
    "live-seg",
    "rf-detr-seg-nano",
    "quick-pose",
    "live-obb",
)


def canvases_of(folder, shape, stretched):
    """Validation pictures, as the profile asks for them. They are also saved, for `lanner predict`."""
    batch, _, height, width = shape
    canvases = np.full((batch, height, width, 3), 114, np.float32)
    for index, canvas in enumerate(canvases):
        size = (width, height) if stretched else (width, width * 3 // 4)
        picture = cv2.resize(np.asarray(Image.open(folder / f"data/val/images/{index}.jpg")), size)
        Image.fromarray(picture).save(folder / f"on-canvas-{index}.png")
        canvas[: size[1], : size[0]] = picture
    return np.ascontiguousarray(canvases.transpose(0, 3, 1, 2))


@pytest.fixture(scope="module")
def export_of(run_of, tmp_path_factory):
    """Exports each model once in each form. Gives the file and the command's result."""

    @cache
    def export(model, profile, precision="fp32", batch=1):
        file = tmp_path_factory.mktemp("export") / "model.onnx"
        form = "--profile", profile, "--precision", precision, "--batch", batch, "--max-detections", LIMIT
        return file, run_of(model)[0]("export", "run", "--out", file, *form, "--json")

    return export


@pytest.fixture
def run_elsewhere(in_pypi_python, tmp_path):
    """Gives each runtime's outputs, or the text of its refusal."""

    def run(file, pixels, *runtimes):
        np.save(tmp_path / "input.npy", pixels)
        in_pypi_python(CHECKOUT / "tests/cli/other_runtimes.py", file, "input.npy", *runtimes)
        refusals = {name: tmp_path / f"{name}.txt" for name in runtimes}
        return {
            name: text.read_text() if text.exists() else dict(np.load(tmp_path / f"{name}.npz"))
            for name, text in refusals.items()
        }

    return run


def outputs_of(session, pixels):
    names = [one.name for one in session.get_outputs()]
    return dict(zip(names, session.run(None, {session.get_inputs()[0].name: pixels}), strict=True))


@pytest.fixture(scope="module", params=FAMILIES)
def fixed(request, run_of, export_of):
    """The run, a file for two images, their canvases, and what ONNX Runtime gives for those."""
    lanner = run_of(request.param)[0]
    file, result = export_of(request.param, "fixed", batch=2)
    assert result.json["verification"]["detections"] > 0
    session = onnxruntime.InferenceSession(file)
    resize = session.get_modelmeta().custom_metadata_map["resize"]
    assert resize == ("stretch" if "detr" in request.param else "fit")
    pixels = canvases_of(lanner.folder, session.get_inputs()[0].shape, resize == "stretch")
    return lanner, file, pixels, outputs_of(session, pixels)


def test_the_fixed_contract(fixed):
    lanner, file, _, outputs = fixed
    onnx.checker.check_model(file, full_check=True)
    assert {name: (rows.dtype.name, rows.shape) for name, rows in outputs.items() if name not in SHAPES} == {
        "boxes": ("float32", (2, LIMIT, 4)),
        "scores": ("float32", (2, LIMIT)),
        "labels": ("int32", (2, LIMIT)),
        "count": ("int32", (2,)),
    }
    pictures = "on-canvas-0.png", "on-canvas-1.png"
    lanner("predict", "run", *pictures, "--out", "found", "--threshold", 0, "--max-detections", LIMIT, "--no-pictures")
    rows = json.loads((lanner.folder / "found/predictions.json").read_text())
    classes = json.loads(next(one.value for one in onnx.load(file).metadata_props if one.key == "classes"))
    for index, (scores, count) in enumerate(zip(outputs["scores"], outputs["count"], strict=True)):
        assert (np.diff(scores) <= 0).all()
        assert (scores > 0).sum() == count
        own = [row for row in rows if row["file"].endswith(f"{index}.png")]
        boxes = np.array([row["bbox"] for row in own])
        boxes[:, 2:] += boxes[:, :2]
        wanted = {
            "scores": np.array([row["score"] for row in own]),
            "labels": np.array([classes.index(row["class"]) for row in own]),
        }
        assert_same_rows(of_image(outputs, index), wanted | {"boxes": boxes}, Rounding(), LIMIT)


def test_tensorrt_has_every_node(fixed):
    assert tensorrt_limits.objections(fixed[1]) == set()


def test_openvino_and_opencv_find_the_same(fixed, run_elsewhere):
    _, file, pixels, wanted = fixed
    for runtime, outputs in run_elsewhere(file, pixels, "openvino", "opencv").items():
        assert isinstance(outputs, dict), f"{runtime}: {outputs}"
        for index in range(2):
            assert_same_rows(of_image(outputs, index), of_image(wanted, index), Rounding(), LIMIT)


@pytest.mark.parametrize(
    ("model", "size"), list(zip(FAMILIES, cycle([(200, 150), (300, 410), (90, 70)]), strict=False))
)
def test_openvino_runs_the_standard_profile_too(model, size, run_of, export_of, run_elsewhere):
    file = export_of(model, "standard")[0]
    pixels = np.asarray(Image.open(run_of(model)[0].folder / "data/val/images/0.jpg").resize(size))
    outputs = run_elsewhere(file, pixels, "openvino")["openvino"]
    assert isinstance(outputs, dict), outputs
    # The pictures are up to four times as large as the canvas.
    assert_same_rows(outputs, outputs_of(onnxruntime.InferenceSession(file), pixels), Rounding(box=0.5), LIMIT)


def test_the_limits_of_tensorrt_object_to_the_standard_profile(export_of):
    file, result = export_of("yolov6-n", "standard")
    assert {"NonMaxSuppression: its type", "Slice: a varying shape"} <= tensorrt_limits.objections(file)
    assert "trtexec" not in result.json


@pytest.mark.parametrize("example", ["detect_openvino.py", "detect_opencv.py"])
def test_the_examples_for_other_runtimes(example, run_of, export_of, in_pypi_python, tmp_path):
    lanner = run_of("yolov6-n")[0]
    photo = lanner.folder / "data/val/images/1.jpg"
    file = export_of("yolov6-n", "fixed")[0]
    lanner("predict", file, photo, "--out", tmp_path / "found", "--no-pictures")
    rows = json.loads((tmp_path / "found/predictions.json").read_text())
    lines = [line.split() for line in in_pypi_python(CHECKOUT / "examples" / example, file, photo).splitlines()]
    assert [line[0] for line in lines] == [row["class"] for row in rows] != []
    assert list(map(int, lines[0][2:4])) == pytest.approx(rows[0]["bbox"][:2], abs=2)


@pytest.mark.parametrize(
    ("model", "precision", "profile", "share"),
    [
        ("yolov6-n", "int8", "fixed", 0.4),
        ("quick-seg", "int8", "standard", 0.45),
        ("live-seg", "int8", "fixed", 0.5),
        ("mask-rcnn-lite", "fp16", "fixed", 0.55),
    ],
)
def test_a_reduced_file_is_smaller_and_is_judged(model, precision, profile, share, run_of, export_of):
    lanner = run_of(model)[0]
    file, result = export_of(model, profile, precision)
    reduction = result.json["reduction"]
    assert file.stat().st_size == result.json["bytes"] < share * reduction["fp32_bytes"]
    assert reduction["AP"] == pytest.approx(reduction["model_AP"], abs=0.12)
    assert ("accuracy-lost" in result.codes) == (reduction["model_AP"] - reduction["AP"] > 0.01)
    metrics = lanner.json("eval", file, "data")["metrics"]
    assert reduction["AP"] == pytest.approx(metrics.get("segm", metrics["bbox"])["AP"], abs=1e-6)
    onnx.checker.check_model(file, full_check=True)
    if profile == "fixed":
        assert tensorrt_limits.objections(file) == set()
        assert result.json["trtexec"].endswith(" --stronglyTyped")


def convolution_weights(file):
    """Each convolution's weight in order: an array, or in int8 its whole numbers and their steps. None if in fp16."""
    graph = onnx.load(file).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in stored:
            stored[node.output[0]] = stored[node.input[0]], stored[node.input[1]]
    return [stored.get(node.input[1]) for node in graph.node if node.op_type == "Conv"]


def test_int8_keeps_the_sum_of_each_kernel(export_of):
    files = [export_of("yolov6-n", "fixed")[0], export_of("yolov6-n", "fixed", "int8")[0]]
    pairs = zip(*map(convolution_weights, files), strict=True)
    rounded = [(full, *reduced) for full, reduced in pairs if isinstance(reduced, tuple)]
    assert any(full.shape[2:] == (3, 3) for full, _, _ in rounded)
    for full, whole, steps in rounded:
        errors = whole - full / steps[:, None, None, None]
        assert np.abs(whole).max() <= 63
        assert np.abs(errors).max() < 1
        assert np.abs(errors.sum((2, 3))).max() < 0.501


def test_int8_needs_images_like_the_training_ones(run_of, lanner):
    folder = run_of("yolov6-n")[0].folder
    (lanner.folder / "alone.safetensors").write_bytes((folder / "run/best.safetensors").read_bytes())
    words = "export", "alone.safetensors", "--out", "a.onnx", "--profile", "fixed", "--precision", "int8", "--json"
    assert "missing-argument" in lanner(*words, expect=2).codes
    assert "accuracy-not-measured" in lanner(*words, "--images", folder / "data/val/images").codes


@pytest.mark.parametrize("model", ["yolov6-n", "quick-seg", "live-seg", "mask-rcnn-lite"])
def test_weights_that_are_packed_once_give_what_others_give(model, run_of):
    lanner = run_of(model)[0]
    results = []
    for options in (), ("--kernels", "reference"):
        lanner("predict", "run", "data/val/images", "--out", "found", "--no-pictures", *options)
        rows = json.loads((lanner.folder / "found/predictions.json").read_text())
        results.append([number for row in rows for number in (*row["bbox"], 50 * row["score"])])
    assert results[0] == pytest.approx(results[1], abs=0.05) != []
