"""`lanner export` for every family, judged by Python's onnx, onnxruntime and OpenCV."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import epd_client
import numpy as np
import onnx
import onnxruntime
import pytest
from blobs import QUICK, write_blobs
from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[2]
LEAST_SCORE = 0.1


def session_of(file):
    onnx.checker.check_model(file, full_check=True)
    return onnxruntime.InferenceSession(file)


def photo(lanner, index=0):
    return np.asarray(Image.open(lanner.folder / f"data/val/images/{index}.jpg"))


def predictions(lanner, model, image):
    Image.fromarray(image).save(lanner.folder / "picture.png")
    lanner("predict", model, "picture.png", "--out", "found", "--threshold", LEAST_SCORE, "--no-pictures")
    return json.loads((lanner.folder / "found/predictions.json").read_text())


def best_in_each(lanner, model, images):
    """The surest detection in each image, from one command."""
    names = [f"picture-{index}.png" for index in range(len(images))]
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image).save(lanner.folder / name)
    lanner("predict", model, *names, "--out", "found-in-each", "--threshold", LEAST_SCORE, "--no-pictures")
    found = json.loads((lanner.folder / "found-in-each/predictions.json").read_text())
    return [next(one for one in found if Path(one["file"]).name == name) for name in names]


@pytest.fixture(params=["faster-rcnn-lite", "mask-rcnn-lite", "solov2-lite", "condinst-lite", "yolov6-n", "quick-seg"])
def family_run(request, run_of):
    return run_of(request.param)


@pytest.fixture
def exported(family_run):
    lanner, report = family_run
    if not (lanner.folder / "model.onnx").exists():
        verification = lanner.json("export", "run", "--out", "model.onnx")["verification"]
        assert (verification["images"], verification["unmatched"]) == (6, 0)
        assert verification["detections"] > 0
    return lanner, report


def test_the_standard_contract(exported):
    lanner, report = exported
    session = session_of(lanner.folder / "model.onnx")
    model = onnx.load(lanner.folder / "model.onnx")
    assert (model.ir_version, [(one.domain, one.version) for one in model.opset_import]) == (6, [("", 11)])
    assert [(one.name, one.type, len(one.shape)) for one in session.get_inputs()] == [("image", "tensor(uint8)", 3)]
    names = ["boxes", "labels", "scores", *["masks"] * ("segm" in report["metrics"])]
    assert [one.name for one in session.get_outputs()] == names
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["red", "green"]
    for shape in [(150, 200), (1, 1), (3, 900), (900, 3)]:
        outputs = session.run(None, {"image": np.zeros((*shape, 3), np.uint8)})
        assert {len(output) for output in outputs} == {len(outputs[0])}
        assert all(np.isfinite(output).all() for output in outputs)


def have_same_rows(outputs, wanted):
    """Whether each detection of the file's, or of `lanner predict`, has a twin in the other."""
    boxes, labels, scores, *_ = outputs
    own = np.column_stack([boxes, scores, labels])
    theirs = np.array([[*one["bbox"], one["score"], one["class_id"]] for one in wanted]).reshape(-1, 6)
    theirs[:, 2:4] += theirs[:, :2]
    twins = (np.abs(own[:, None] - theirs) <= [1.5, 1.5, 1.5, 1.5, 0.02, 0]).all(2)
    # Near the threshold, a row may be on one side alone.
    return twins.any(1)[own[:, 4] > LEAST_SCORE + 0.02].all() and twins.any(0).all()


def test_it_finds_what_the_model_does_on_every_canvas(exported, tmp_path):
    lanner, _ = exported
    session = onnxruntime.InferenceSession(lanner.folder / "model.onnx")
    sizes = [(96, 72), (72, 96), (150, 150), (180, 100), (60, 170), (40, 30)]
    images = {tmp_path / f"{size[0]}-{i}.png": cv2.resize(photo(lanner, i), size) for size in sizes for i in range(3)}
    for file, image in images.items():
        Image.fromarray(image).save(file)
    lanner("predict", "run", *images, "--out", tmp_path / "found", "--threshold", LEAST_SCORE, "--no-pictures")
    found = json.loads((tmp_path / "found/predictions.json").read_text())
    # So short a run may find nothing in one of the stretched pictures.
    assert len({Path(one["file"]).stem.split("-")[0] for one in found}) >= len(sizes) - 1
    differing = [
        file.name
        for file, image in images.items()
        if not have_same_rows(session.run(None, {"image": image}), [one for one in found if one["file"] == str(file)])
    ]
    # Now and then rounding decides a suppression. A fault on one canvas would show in each of its three images.
    assert len(differing) <= 1, differing


@pytest.mark.parametrize(
    ("model", "opset"), [("mask-rcnn-lite", 13), ("mask-rcnn-lite", 18), ("solov2-lite", 20), ("quick-seg", 18)]
)
def test_a_later_opset_finds_the_same(run_of, tmp_path, model, opset):
    lanner, _ = run_of(model)
    file = tmp_path / "later.onnx"
    assert lanner.json("export", "run", "--out", file, "--opset", opset)["verification"]["unmatched"] == 0
    assert onnx.load(file).opset_import[0].version == opset
    image = cv2.resize(photo(lanner), (96, 72))
    wanted = predictions(lanner, "run", image)
    assert wanted
    assert have_same_rows(session_of(file).run(None, {"image": image}), wanted)


def test_eval_takes_the_file(exported):
    lanner, report = exported
    metrics = lanner.json("eval", "model.onnx", "data")["metrics"]
    for kind, wanted in report["metrics"].items():
        assert metrics[kind]["AP50"] == pytest.approx(wanted["AP50"], abs=0.02)
        # Six images: one box that crosses one threshold moves AP by 0.017.
        assert metrics[kind]["AP"] == pytest.approx(wanted["AP"], abs=0.06)


def test_epd_finds_what_the_model_does(family_run):
    lanner, report = family_run
    assert lanner.json("export", "run", "--out", "epd.onnx", "--profile", "epd")["labels"] == "epd_labels.txt"
    assert (lanner.folder / "epd_labels.txt").read_text() == "__ignore__\n_background_\nred\ngreen\n"
    session = session_of(lanner.folder / "epd.onnx")
    assert len(session.get_outputs()) == 2 + len(report["metrics"])
    gaps = []
    frames = [cv2.resize(photo(lanner, index), (640, 480)) for index in range(6)]
    for frame, best in zip(frames, best_in_each(lanner, "run", frames), strict=True):
        if best["score"] < 0.55:
            continue
        name, (x1, y1, x2, y2), mask = epd_client.detect(session, lanner.folder / "epd_labels.txt", frame[..., ::-1])[0]
        assert name == best["class"]
        gaps.append(np.abs(np.subtract([x1, y1, x2 - x1, y2 - y1], best["bbox"])).max())
        assert mask is None or 0.35 < mask.sum() / ((x2 - x1) * (y2 - y1)) < 0.8
    # The client resizes once more, and now and then that lets another box win the suppression.
    assert np.median(gaps) < 4
    assert max(gaps) < 30
    assert predictions(lanner, "epd.onnx", frame)[0]["class"] == best["class"]


def test_raw(family_run):
    lanner, report = family_run
    result = lanner("export", "run", "--out", "raw.onnx", "--raw", "--json", expect=None)
    if "rcnn" in report["recipe"]["model"] or report["recipe"]["model"] == "quick-seg":
        assert (result.code, result.codes) == (2, ["not-supported"])
        return
    assert result.json["canvas"] == [96, 96]
    kinds = {node.op_type for node in onnx.load(lanner.folder / "raw.onnx").graph.node}
    assert not kinds & {"NonMaxSuppression", "TopK", "Shape", "NonZero"}
    metrics = lanner.json("eval", "raw.onnx", "data")["metrics"]
    assert metrics["bbox"]["AP50"] == pytest.approx(report["metrics"]["bbox"]["AP50"], abs=0.02)
    if report["recipe"]["model"] == "yolov6-n":
        blob = cv2.dnn.blobFromImage(photo(lanner), 1 / 255, (96, 96))
        network = cv2.dnn.readNetFromONNX(str(lanner.folder / "raw.onnx"))
        network.setInput(blob)
        wanted = session_of(lanner.folder / "raw.onnx").run(["scores", "boxes"], {"image": blob})
        for theirs, ours in zip(network.forward(["scores", "boxes"]), wanted, strict=True):
            np.testing.assert_allclose(theirs, ours, atol=1e-2)


def test_the_examples(exported):
    lanner, _ = exported
    index = np.argmax([one["score"] for one in best_in_each(lanner, "run", [photo(lanner, i) for i in range(6)])])
    best = predictions(lanner, "model.onnx", photo(lanner, index))[0]
    wanted = lanner.json("predict", "model.onnx", "picture.png", "--out", "found", "--no-pictures")["detections"]
    commands = {
        best["class"]: [sys.executable, CHECKOUT / "examples/detect.py", "model.onnx", "picture.png"],
        str(best["class_id"]): [CHECKOUT / "build/bin/detect_example", "model.onnx", "200", "150"],
    }
    for label, command in commands.items():
        frame = photo(lanner, index).tobytes()
        done = subprocess.run(command, input=frame, cwd=lanner.folder, capture_output=True, check=True)
        assert len(done.stdout.splitlines()) == wanted
        name, score, x, y, *_ = done.stdout.decode().split()
        assert (name, score) == (label, f"{best['score']:.2f}")
        assert [int(x), int(y)] == pytest.approx(best["bbox"][:2], abs=0.6)


@pytest.mark.parametrize("model", ["mask-rcnn-lite", "solov2-lite", "condinst-lite", "yolov6-n"])
def test_a_model_that_has_learned_nothing_exports_too(lanner, model):
    data = write_blobs(lanner.folder / "data", outlines=True)
    lanner("train", data, "--out", "run", "--model", model, *QUICK, "--steps", 2)
    data.rename(lanner.folder / "moved")
    assert "no-sample-images" in lanner("export", "run", "--out", "a.onnx", "--max-detections", 7, "--json").codes
    outputs = session_of(lanner.folder / "a.onnx").run(None, {"image": np.full((50, 60, 3), 99, np.uint8)})
    assert len(outputs[0]) <= 7


def test_bad_input(lanner):
    (lanner.folder / "cut.onnx").write_bytes(b"\x08\x06\x12")
    assert lanner("eval", "cut.onnx", ".", "--json", expect=1).codes == ["bad-onnx"]
    for words in (
        ["--out", "a.txt"],
        ["--out", "a.onnx", "--opset", "10"],
        ["--out", "a.onnx", "--canvas", "64x64"],
        ["--out", "a.onnx", "--raw", "--canvas", "50x64"],
    ):
        assert lanner("export", "run", *words, "--json", expect=2).codes == ["bad-value"]
