"""The Python package, in this process, beside torch."""

import json
import logging
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from blobs import QUICK, write_blobs
from programs import CHECKOUT, wait_until
from safetensors.torch import load_file

import lanner as package
from lanner import _options

TWO_STAGE = {"weights": "none", "size": 64, "batch": 2, "steps": 12}
SHORT = TWO_STAGE | {"model": "yolov6-n"}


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
    assert package.evaluate("-run", data)["metrics"] == package.evaluate(report)["metrics"] == report["metrics"]
    exported = package.export(report, "model.onnx")
    assert (
        package.load(json.loads(json.dumps(report))).classes
        == package.load(exported).classes
        == exported["classes"]
        == ["red", "green"]
    )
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

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        package.train(data, "run", **TWO_STAGE, progress=interrupt)
    signal.signal(signal.SIGINT, usual)
    summary = json.loads((data.parent / "run" / "summary.json").read_text())
    assert (summary["status"], summary["steps"] in (3, 4)) == ("stopped", True)
    package.train(data, "run", **TWO_STAGE)
    lanner("train", data, "--out", "whole", *QUICK, "--steps", 12)
    torch.testing.assert_close(load_file("run/last.safetensors"), load_file("whole/last.safetensors"), rtol=0, atol=0)


def test_torch_is_left_as_it_was(data):
    threads = torch.get_num_threads()
    layer, image = torch.nn.Conv2d(3, 8, 3), torch.rand(2, 3, 64, 64)
    before = layer(image)
    with torch.inference_mode():
        assert package.train(data, "run", **SHORT)["status"] == "finished"
        assert package.evaluate("run", threads=1, kernels="reference")["images"] == 3
    assert torch.get_num_threads() == threads
    assert torch.tensor(1e-40) * 1.0 > 0
    assert torch.equal(layer(image), before)
    before.sum().backward()
    assert layer.bias.grad.tolist() == [2 * 62 * 62] * 8


def test_other_threads_run_meanwhile(run_of):
    """The work tells of its progress in a thread of its own, which could run no Python while this one held the GIL."""
    threads = set()
    package.evaluate(run_of("yolov6-n")[0].folder / "run", progress=lambda _: threads.add(threading.get_ident()))
    assert threads
    assert threading.get_ident() not in threads


def test_errors_carry_their_diagnostics(data):
    with pytest.raises(package.RefusedError, match='`class_map="15=helmet"`') as raised:
        package.check(write_blobs(data.parent / "bad", class_id=15))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.exit_code, error.report["format"]) == ("class-out-of-range", 1, "yolo")
    assert error.diagnostics[-1]["examples"][0]["line"] == 1
    with pytest.raises(package.MachineError, match="not-enough-memory"):
        package.plan(data, **SHORT, memory="1MiB")
    with pytest.raises(RuntimeError, match="cannot call lanner"):
        package.check(data, progress=lambda _: package.check(data))


def test_events_follow_the_run(data):
    events = []
    report = package.train(data, "run", **SHORT, eval_every=6, class_map={"red": "a,b=c"}, on_event=events.append)
    steps, epochs, judged = (
        [one for one in events if isinstance(one, kind)]
        for kind in (package.StepEvent, package.EpochEvent, package.EvaluationEvent)
    )
    assert [(one.step, one.epoch) for one in steps] == [(step, step / 4) for step in range(1, 13)]
    assert all(one.loss == pytest.approx(sum(one.losses.values())) and one.lr > 0 for one in steps)
    assert [(one.step, one.epoch) for one in epochs] == [(4, 1), (8, 2), (12, 3)]
    assert epochs[1].loss == pytest.approx(np.mean([one.loss for one in steps[4:8]]))
    assert [one.step for one in judged] == [6, 12]
    best = [one for one in judged if one.is_best][-1]
    assert best.metrics == {name: value for name, value in report["metrics"]["bbox"].items() if value is not None}
    assert package.load("run").classes == ["a,b=c", "green"]


def test_a_killed_run_is_restarted_and_this_process_lives(data):
    def children_of(process):
        return [int(word) for word in subprocess.check_output(["pgrep", "-P", str(process), "-x", "lanner"]).split()]

    def kill_once(event):
        if event.step == 5 and not killed:
            killed.extend(children_of(children_of(os.getpid())[0]))
            os.kill(killed[0], signal.SIGKILL)

    killed = []
    report = package.train(data, "run", **SHORT, checkpoint_every=2, on_event=kill_once)
    assert (report["status"], [one["kind"] for one in report["recoveries"]]) == ("finished", ["restarted"])


def test_it_trains_on_several_devices(data):
    events = []
    assert package.train(data, "run", **SHORT, device="cpu,cpu", on_event=events.append)["plan"]["ranks"] == 2
    assert [one.step for one in events if isinstance(one, package.StepEvent)] == list(range(1, 13))


def test_a_run_stops_at_a_checkpoint_when_its_caller_dies(data):
    die = "lambda event: event.step == 3 and os._exit(0)"
    in_a_new_python("-c", f"import lanner, os; lanner.train('data', 'run', **{SHORT}, on_event={die})")
    summary = data.parent / "run" / "summary.json"
    wait_until(summary.exists)
    assert [json.loads(summary.read_text())[key] for key in ("status", "steps")] == ["stopped", 3]


def test_a_terminal_gets_a_bar(data):
    ours, theirs = os.openpty()
    code = f"import lanner, time; lanner.train('data', 'run', **{SHORT}, on_event=lambda event: time.sleep(0.05))"
    in_a_new_python("-c", code, stderr=theirs)
    os.close(theirs)
    shown = os.read(ours, 1 << 16).decode()
    assert re.search(r"\rtraining \|#+ *\| +\d+%  step \d+/12", shown)
    assert not re.search(r"\d\x1b\[K[^\r]", shown), "a line was written after the bar"


def test_the_mlflow_example_logs_the_run(data, in_pypi_python):
    env = {
        "MLFLOW_TRACKING_URI": f"file://{data.parent}/logged",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    options = (f"{name}={value}" for name, value in SHORT.items())
    in_pypi_python(CHECKOUT / "examples" / "log_to_mlflow.py", "data", "run", *options, env=env)
    logged = {file.name: file.read_text().splitlines() for file in data.parent.glob("logged/*/*/[mp]*s/*")}
    assert (len(logged["loss"]), len(logged["AP50"]), logged["batch"]) == (12, 1, ["2"])


def test_the_notebook_runs(data, in_pypi_python):
    shutil.make_archive("labels", "zip", data)
    text = (CHECKOUT / "examples" / "from_labels_to_onnx.ipynb").read_text()
    Path("own.ipynb").write_text(text.replace(r"{\"time\": \"5m\"}", str(SHORT | {"steps": 40})))
    code = """
import nbclient, nbformat, traitlets.config
settings = traitlets.config.Config({"KernelManager": {"transport": "ipc"}})
print(nbformat.writes(nbclient.execute(nbformat.read("own.ipynb", 4), config=settings)))
"""
    cells = json.loads(in_pypi_python("-c", code, env={"IPYTHONDIR": str(data.parent / "ipython")}))["cells"]
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/png" in one for one in shown) == 2
    pages = ["".join(one["text/html"]) for one in shown if "text/html" in one]
    assert pages[0] == ""  # the bar, which has gone again
    assert any(page.startswith("<iframe") and "What most limits" in page for page in pages)
    assert package.load("model.onnx").classes == ["red", "green"]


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


def in_a_new_python(*words, **options):
    env = os.environ | {"PYTHONPATH": str(CHECKOUT / "build" / "python")}
    return subprocess.check_output([sys.executable, *words], env=env, text=True, **options)


def test_it_runs_the_command():
    assert in_a_new_python("-m", "lanner", "--version").startswith(f"lanner {package.__version__}\n")


@pytest.mark.parametrize("order", ["{}, lanner._core", "lanner._core, {}"])
def test_it_loads_beside_packages_that_share_its_libraries(order):
    modules = order.format("cv2, onnx, onnxruntime, torch.utils.tensorboard, torchvision")
    assert in_a_new_python("-c", f"import {modules}; print('loaded')") == "loaded\n"
