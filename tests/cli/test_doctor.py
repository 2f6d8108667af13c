"""`lanner doctor`, and the same diagnoses in `train`, against a mock of the driver's libraries."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from blobs import QUICK, write_blobs
from programs import CHECKOUT

MOCKS = {"LD_LIBRARY_PATH": str(Path(__file__).resolve().parents[2] / "build" / "mocks")}


@pytest.fixture
def report(lanner):
    document = lanner("doctor", "--json", expect=None).json
    if document["build"]["cuda"] or document["gpus"]:
        pytest.skip("these expect a CPU-only build, on a machine with no GPU")
    return document


def test_the_cpu_is_tried(lanner, report):
    assert report["cpu"]["trial"]["outcome"] == "passed"
    assert min(report["cpu"]["cores"], report["memory_bytes"], report["disk_bytes"]) > 0
    assert "RoIAlign and NMS work" in lanner("doctor", expect=None).stdout


@pytest.mark.usefixtures("report")
def test_each_card_is_described(lanner):
    result = lanner("doctor", "--json", env=MOCKS, expect=3)
    assert (result.json["driver"], result.json["driver_cuda"]) == ("580.65.06", 13000)
    cards = [(gpu["name"], gpu["capability"], gpu["cuda_index"], gpu["has_code"]) for gpu in result.json["gpus"]]
    assert cards == [("Quadro M1200", 50, 1, False), ("GeForce RTX 2080 Ti", 75, 0, False)]
    remedies = [one["help"] for one in result.json["diagnostics"] if one["code"] == "cpu-only-build"]
    assert remedies == ["rebuild with `make CUDA=12.9`", "rebuild with `make CUDA=13.0`"]
    text = lanner("doctor", env=MOCKS, expect=3).stdout
    assert "3.2 GiB free of 4.0 GiB; lanner (" in text
    assert ") holds 700 MiB" in text


@pytest.mark.usefixtures("report")
@pytest.mark.parametrize(("status", "code"), [("18", "driver-mismatch"), ("17", "gpu-hidden"), ("hang", "gpu-hung")])
def test_a_driver_that_fails(lanner, status, code):
    env = MOCKS | {"MOCK_NVML_STATUS": status, "MOCK_CUDA_STATUS": "100"}
    assert lanner("doctor", "--time-limit", "3s", "--json", env=env, expect=3).codes[0] == code


@pytest.mark.usefixtures("report")
def test_train_says_the_same(lanner):
    words = ("train", write_blobs(lanner.folder / "data"), "--out", "run", *QUICK, "--steps", 1, "--json")
    assert lanner(*words, "--device", "cuda:1", env=MOCKS, expect=3).codes[-2:] == ["cpu-only-build", "no-device"]
    assert "no-device" in lanner(*words, "--device", "cuda", expect=3).codes
    assert {"cpu-only-build", "gpu-not-used"} <= set(lanner(*words, env=MOCKS).codes)


def test_the_gpu_check_needs_no_package_and_goes_on_past_every_failure(tmp_path):
    """As in a bundle whose program does not start."""
    checks = shutil.copytree(CHECKOUT / "packaging" / "gpu_check", tmp_path / "packaging" / "gpu_check")
    done = subprocess.run([sys.executable, "-S", checks / "try_all.py", "--out", tmp_path], check=False)
    results = json.loads((tmp_path / "results.json").read_text())
    assert done.returncode == results["failed"] > 30
    assert results["checks"][-1]["name"] == "mask-rcnn-lite runs in TensorRT"
