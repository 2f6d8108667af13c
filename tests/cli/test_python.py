"""The Python package, in this process, beside torch."""

import json
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from blobs import QUICK, write_blobs
from PIL import Image
from programs import CHECKOUT
from pycocotools import mask as coco_mask
from safetensors.torch import load_file

import lanner as package
from lanner import _options

SHORT = {"weights": "none", "size": 64, "batch": 2, "steps": 12}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return write_blobs(tmp_path / "data")


def test_from_a_folder_to_onnx(data, lanner, caplog):
    caplog.set_level(logging.INFO, "lanner")
    assert package.check(data, class_map={"red": "r"}) == lanner.json("check", data, "--class-map", "red=r")
    assert package.plan(data, **SHORT, augment=[])["recipe"]["augment"] == []
    updates = []
    report = package.train(data, "-run", **SHORT, progress=updates.append)
    assert [one.fraction for one in updates if one.task == "training"] == [step / 12 for step in range(1, 13)]
    assert "step 12: val AP" in caplog.text
    assert package.evaluate("-run", data)["metrics"] == report["metrics"]
    exported = package.export("-run", "model.onnx")
    assert package.load("model.onnx").classes == exported["classes"] == ["red", "green"]
    predicted = package.predict("-run", data / "val" / "images", "found", no_pictures=True)
    converted = package.convert(data, "labelme", "copy")
    for kind, document in (
        (package.TrainReport, report),
        (package.ExportReport, exported),
        (package.PredictReport, predicted),
        (package.CheckReport, converted),
    ):
        assert kind.__required_keys__ <= document.keys()


@pytest.mark.parametrize("by_signal", [True, False])
def test_a_stop_saves_a_checkpoint_and_changes_no_bit(data, lanner, by_signal):
    def interrupt(progress):
        if progress.detail.startswith("step 3/"):
            if not by_signal:
                raise KeyboardInterrupt
            os.kill(os.getpid(), signal.SIGINT)
            assert heard.wait(60)

    def hear(*_):
        heard.set()
        raise KeyboardInterrupt

    heard = threading.Event()
    usual = signal.signal(signal.SIGINT, hear)
    with pytest.raises(KeyboardInterrupt):
        package.train(data, "run", **SHORT, progress=interrupt)
    signal.signal(signal.SIGINT, usual)
    summary = json.loads((data.parent / "run" / "summary.json").read_text())
    assert (summary["status"], summary["steps"] in (3, 4)) == ("stopped", True)
    package.train(data, "run", **SHORT)
    lanner("train", data, "--out", "whole", *QUICK, "--steps", 12)
    torch.testing.assert_close(load_file("run/last.safetensors"), load_file("whole/last.safetensors"), rtol=0, atol=0)


def test_torch_is_left_as_it_was(data):
    threads = torch.get_num_threads()
    layer, image = torch.nn.Conv2d(3, 8, 3), torch.rand(2, 3, 64, 64)
    before = layer(image)
    with torch.inference_mode():
        assert package.train(data, "run", **SHORT, threads=1, kernels="reference")["status"] == "finished"
    assert torch.get_num_threads() == threads
    assert torch.tensor(1e-40) * 1.0 > 0
    assert torch.equal(layer(image), before)
    before.sum().backward()
    assert layer.bias.grad.tolist() == [2 * 62 * 62] * 8


def test_other_threads_run_meanwhile(data):
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(1)

    threading.Thread(target=tick).start()
    package.plan(data, **SHORT)
    done.set()
    assert len(ticks) > 20


def test_errors_carry_their_diagnostics(data):
    with pytest.raises(package.RefusedError, match="--class-map 15=helmet") as raised:
        package.check(write_blobs(data.parent / "bad", class_id=15))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.exit_code, error.report["format"]) == ("class-out-of-range", 1, "yolo")
    assert error.diagnostics[-1]["examples"][0]["line"] == 1
    with pytest.raises(package.UsageError, match="nearest is --epochs"):
        package.train(data, "run", epoch=3)
    with pytest.raises(package.UsageError, match="lanner command"):
        package.train(data, "run", device="cpu,cpu")
    with pytest.raises(package.MachineError, match="not-enough-memory"):
        package.plan(data, **SHORT, memory="1MiB")
    with pytest.raises(RuntimeError, match="cannot call lanner"):
        package.plan(data, **SHORT, progress=lambda _: package.check(data))


def test_an_array_gives_what_its_file_gives(run_of, lanner, tmp_path):
    folder = run_of("mask-rcnn-lite")[0].folder
    image = Image.open(folder / "data" / "val" / "images" / "0.jpg")
    image.save(tmp_path / "one.png")
    lanner("predict", folder / "run", "one.png", "--out", "found")
    rows = json.loads((tmp_path / "found" / "predictions.json").read_text())
    model = package.load(folder / "run")
    for array in (
        image,
        image.convert("RGBA"),
        np.asfortranarray(image),
        torch.tensor(np.asarray(image)).numpy()[::-1][::-1],
    ):
        found = model.predict(array)
        assert found.names == [row["class"] for row in rows] != []
        assert found.scores == pytest.approx([row["score"] for row in rows], abs=1e-5)
        assert found.boxes[0, :2] == pytest.approx(rows[0]["bbox"][:2], abs=0.02)
        assert (found.masks[0] == coco_mask.decode(rows[0]["segmentation"])).all()
    nothing = model.predict(np.zeros((7, 5), np.uint8), threshold=1)
    assert (len(nothing), nothing.boxes.shape, nothing.masks.shape) == (0, (0, 4), (0, 7, 5))
    for wrong in np.zeros((3, 64, 64), np.uint8), np.zeros((64, 64, 3)), np.zeros((0, 64, 3), np.uint8), "one.png":
        with pytest.raises(package.UsageError, match="uint8"):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("check", _options.CheckOptions),
        ("train", _options.TrainOptions),
        ("eval", _options.EvaluateOptions),
        ("predict", _options.PredictOptions),
        ("export", _options.ExportOptions),
    ],
)
def test_the_types_list_every_option(lanner, command, options):
    listed = set(re.findall(r"^  --([a-z-]+)", lanner(command, "--help").stdout, re.MULTILINE)) - {"json", "out"}
    assert listed == {name.replace("_", "-") for name in options.__annotations__}


def in_a_new_python(*words):
    env = os.environ | {"PYTHONPATH": str(CHECKOUT / "build" / "python")}
    return subprocess.check_output([sys.executable, *words], env=env, text=True)


def test_it_runs_the_command():
    assert in_a_new_python("-m", "lanner", "--version").startswith(f"lanner {package.__version__}\n")


@pytest.mark.parametrize("order", ["{}, lanner._core", "lanner._core, {}"])
def test_it_loads_beside_packages_that_share_its_libraries(order):
    modules = order.format("cv2, onnx, onnxruntime, torch.utils.tensorboard, torchvision")
    assert in_a_new_python("-c", f"import {modules}; print('loaded')") == "loaded\n"
