"""The manual's and the help's commands run, and its links and codes exist. Training is cut to two small steps
of a small model."""

import json
import os
import re
import shlex
import shutil
import subprocess

import foreign_files
import pytest
import torch
from blobs import QUICK, write_blobs
from PIL import Image
from programs import BIN, CHECKOUT
from safetensors.torch import load_file
from test_predict import write_video

import lanner as package

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES += sorted(CHECKOUT.glob("contributing/*.md"))


def commands_in(text):
    return re.findall(r"^(?:\$ |  )?(?:build/bin/)?lanner (.*)", text, re.MULTILINE)


def blocks_of(page, language=""):
    return "".join(
        body for own, body in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL) if own.startswith(language)
    )


def write_other_trainers_files(folder):
    weights = foreign_files.torchvision_model().state_dict()
    torch.save({"model": weights}, folder / "checkpoint.pth")
    foreign_files.write_detectron2_pickle(folder / "model_final.pkl", foreign_files.detectron2_weights(weights))
    subprocess.run([BIN / "model_probe", "yolov6-n", "2", folder / "start.safetensors"], check=True)
    torch.save({"model": foreign_files.as_module(load_file(folder / "start.safetensors"))}, folder / "best.pt")


@pytest.fixture(scope="module")
def desk(program_in):
    """All that the manual expects a reader to have."""
    lanner = program_in()
    folder = lanner.folder
    data = write_blobs(folder / "DATA", (("train", 8), ("val", 2), ("test", 2)), outlines=True)
    (data / "data.yaml").write_text((data / "data.yaml").read_text().replace("red, green", "cat, dog"))
    lanner("train", "DATA", "--out", "RUN", *QUICK, "--steps", 60)
    (folder / "photos").symlink_to(data / "train" / "images")
    for name in "my-data", "custom_dataset":
        (folder / name).symlink_to(data)
    (folder / "day1").symlink_to(data)
    shutil.make_archive(folder / "day2", "zip", data)
    (folder / "BCCD_Dataset").mkdir()
    (folder / "BCCD_Dataset" / "BCCD").symlink_to(data)
    (data.parent / "decisions.json").write_text('{"suspects": []}')
    write_other_trainers_files(folder)
    for name in "photo.jpg", "one-more.jpg", "survey.tif":
        Image.open(folder / "photos" / "0.jpg").save(folder / name)
    write_video(folder / "photos", folder / "drive.mp4")
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "segmentation": [[0, 0, 9, 0, 9, 9]], "score": 1}
    truth = {
        "images": [{"id": 1, "width": 9, "height": 9}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [row],
    }
    for name, content in ("instances_val", truth), ("truth", truth), ("detections", [row]), ("masks", [row]):
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture(scope="module")
def passed():
    """Commands that several pages give run once."""
    return set()


def gist_of(words):
    """The same for a command on another name of the desk's one dataset or one run."""
    line = re.sub(r"\b(my-data|custom_dataset|BCCD_Dataset/BCCD)\b", "DATA", shlex.join(map(str, words)))
    return re.sub(r"\w+\.onnx", "model.onnx", re.sub(r"\brun\b", "RUN", line))


@pytest.fixture
def reader(desk, passed, lanner, tmp_path):
    for file in desk.iterdir():
        if file.name not in ("RUN", "cache"):
            (tmp_path / file.name).symlink_to(file)
    for name in "RUN", "run", "run2":
        shutil.copytree(desk / "RUN", tmp_path / name, copy_function=os.link)

    def run(line):
        shorter = re.sub(r"--(time|epochs) \S+| > .*", "", line).replace("-rcnn-r50 ", "-rcnn-lite ")
        words = shlex.split(shorter, comments=True)
        if "://" in line:  # test_streams.py serves one
            words = [re.sub(".*://.*", "drive.mp4", word) for word in words]
        words = [re.sub(".*/JPEGImages/.*", "photo.jpg", word) for word in words]
        if (gist := gist_of(words)) in passed:
            return
        if words[0] == "audit":
            words += ["--weights", "none", "--size", 64, "--time", "1s"]
        if "--extend" in words:
            summary = tmp_path / words[words.index("--out") + 1] / "summary.json"
            words += ["--steps", json.loads(summary.read_text())["steps"] + 1]
        elif words[0] in ("train", "plan"):
            if "--out" in words:
                shutil.rmtree(tmp_path / words[words.index("--out") + 1], ignore_errors=True)
            words = [words[0], *QUICK, *words[1:], "--steps", 2]
        foreign = re.search(r"^(?:predict|eval|export) \S+\.(pkl|pth|pt) ", line)
        if foreign:
            words += ["--size", 64]
        # Without a GPU, those that ask for one must get as far as saying so. So must an audit, of its time.
        result = lanner(*words, expect=None)
        excuse = "no-device" if "cuda" in line else "time-too-short" if words[0] == "audit" else None
        assert result.code == 0 or f"[{excuse}]" in result.stderr, f"{line}\n{result.stderr}"
        if foreign:
            trainer = {"pkl": "detectron2", "pth": "torchvision", "pt": "YOLOv6"}[foreign[1]]
            assert f" from {trainer}, and runs" in result.stderr
        passed.add(gist)

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(blocks_of(page))], ids=lambda page: page.name)
def test_a_pages_commands_run(page, reader):
    for line in commands_in(blocks_of(page)):
        reader(line)


def test_the_helps_examples_run(lanner, reader):
    for command in re.findall(r"^  ([a-z]+)  ", lanner("--help").stdout, re.MULTILINE):
        examples = commands_in(lanner(command, "--help").stdout.partition("Examples:")[2])
        assert examples, command
        for line in examples if command != "demo" else ():
            reader(line)


@pytest.mark.parametrize("page", ["README.md", "docs/libraries.md"])
def test_the_python_examples_run(page, reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    shutil.rmtree("run")
    code = blocks_of(CHECKOUT / page, "python")
    exec(code.replace('time="10m"', 'steps=2, weights="none", size=64'), {})
    assert package.load("model.onnx").classes == ["cat", "dog"]


def test_the_table_of_diagnostics_has_the_sources_codes(lanner):
    files = [file for file in CHECKOUT.glob("src/**/*.[ch]*") if file.name != "diagnostic_table.cpp"]
    source = "".join(file.read_text() for file in files)
    outcomes = {}
    for row in lanner.json("explain")["codes"]:
        outcomes[row["code"]] = outcomes.get(row["code"], "") + row["outcome"]
    source += '"no-coco-weights" "no-dinov2-weights"'  # these two are put together from the weights' names
    assert not {code for code in outcomes if f'"{code}"' not in source}
    given = set(re.findall(r'(?:\(Failure::\w+,|\.code =|Problem \w+\{)\s*"([a-z0-9-]+)"', source))
    assert len(given) > 150
    assert not given - outcomes.keys()
    exit_codes = {"refused": 1, "usage": 2, "machine": 3, "diverged": 4, "bug": 70, "stopped": 75}
    failures = set(re.findall(r'\(Failure::(\w+),\s+"([a-z0-9-]+)"', source))
    assert not {(kind, code) for kind, code in failures if f"exit {exit_codes[kind]}" not in outcomes[code]}
    assert "nearest is no-stream" in lanner("explain", "nostream", expect=2).stderr


def test_the_manual_stays_short():
    written = [page.read_text() for page in PAGES if page.parent.name == "docs" or page.name == "README.md"]
    assert sum(len(text.split()) for text in written if not text.startswith("<!--")) <= 20_000
