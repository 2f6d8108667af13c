"""The manual's and the help's commands give what they should, and its codes exist.

Training is cut to two steps from a model that has learned. test_readme.py trains the default model, as it is written.
"""

import json
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import onnx
import pytest
from blobs import QUICK, share_found
from label_client import Client
from manual_pages import blocks_of, commands_in, lay_desk, words_for_the_desk
from PIL import Image
from programs import CHECKOUT, work_clock

import lanner as package

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES += sorted(CHECKOUT.glob("contributing/*.md"))
TRAINERS = {".pkl": "detectron2", ".pth": "torchvision", ".pt": "YOLOv6"}


@pytest.fixture(scope="module")
def start(run_of):
    """Two steps with these leave a good model."""
    return "--weights", run_of("yolov6-n")[0].folder / "run", "--lr", 1e-6, "--augment", "none"


@pytest.fixture(scope="module")
def desk(program_in, start):
    lanner = program_in()
    lay_desk(lanner.folder)
    lanner("train", "DATA", "--out", "RUN", *start, "--steps", 2)
    return lanner.folder


@pytest.fixture(scope="module")
def passed():
    """Commands that several pages give run once."""
    return set()


def gist_of(words):
    """The same for a command on another name of the desk's one dataset or one run."""
    line = re.sub(r"\b(my-data|old-data|custom_dataset|BCCD_Dataset/BCCD)\b", "DATA", shlex.join(map(str, words)))
    return re.sub(r"\w+\.onnx", "model.onnx", re.sub(r"\brun\b", "RUN", line))


def value_of(option, words):
    return str(words[words.index(option) + 1]) if option in words else None


def assert_predictions(words, out, photos):
    rows = json.loads((out / "predictions.json").read_text())
    assert {row["class"] for row in rows} <= {"red", "green"}
    if "photos/" in words:
        assert share_found(rows, list(photos.iterdir())) >= 0.75
    elif "--tile" not in words:  # a tile is larger than the desk's pictures
        assert max(rows, key=lambda row: (-row.get("frame", 0), row["score"]))["class"] == "red"
    assert all(("track_id" in row) == ("--track" in words or "--line" in words) for row in rows)
    assert any(out.glob("*.jpg")) + any(out.glob("*.mp4")) == ("--no-pictures" not in words)
    assert (out / "labelled").is_dir() == ("--labels" in words)


def assert_gives_its_result(lanner, words, result):
    out = lanner.folder / (value_of("--out", words) or "")
    shown = result.stdout
    for option in "--report", "--save-results", "--preview":
        assert option not in words or (lanner.folder / value_of(option, words)).stat().st_size > 0
    match words:
        case [command, model, *_] if Path(model).suffix in TRAINERS:
            assert f" from {TRAINERS[Path(model).suffix]}, and runs" in result.stderr
            assert {"predict": "in 8 images", "eval": "AP50", "export": "verified in ONNX Runtime"}[command] in shown
        case ["train", *_]:
            summary = json.loads((out / "summary.json").read_text())
            assert (summary["status"], str(summary["steps"])) == ("finished", value_of("--steps", words))
            assert {"--model", "--task", "--tile"} & set(words) or summary["metrics"]["bbox"]["AP50"] > 0.7
            assert value_of("--task", words) != "masks" or "segm" in summary["metrics"]
        case ["plan", *_]:
            assert re.search(rf"^model +{value_of('--model', words)}, .*^memory +about \d", shown, re.M | re.S)
        case ["eval", *_]:
            assert float(re.search(r"^AP50 +(\S+)", shown, re.M)[1]) > 0.7
        case ["predict", *_]:
            assert_predictions(words, out, lanner.folder / "DATA/train/images")
        case ["export", *_]:
            metadata = {one.key: one.value for one in onnx.load(out).metadata_props}
            assert json.loads(metadata["classes"]) == ["red", "green"]
            assert metadata["profile"] == (value_of("--profile", words) or "standard")
            assert metadata["precision"] == (value_of("--precision", words) or "fp32")
        case ["check", *_]:
            objects = "16 +4 +4" if "day2.zip" in words else "8 +2 +2"
            assert re.search(rf"^objects +{objects}\n.*^ready to train", shown, re.M | re.S)
        case ["convert", *_]:
            copy = lanner.json("check", out)
            assert (copy["format"], copy["splits"]["train"]) == (value_of("--to", words), {"images": 8, "objects": 8})
        case ["compare", *_]:
            assert re.search(r"^\(all\) +2( +(0\.[5-9]|1\.0)\d+){2} ", shown, re.M)
            assert "<table" in out.read_text()
        case [command, *_]:
            assert {"doctor": "fp32", "models": "yolov6-n", "explain": "--class-map", "completion": "predict"}[
                command
            ] in shown


def assert_serves_the_pictures(lanner, words):
    """Into a new folder, since the desk has a `my-data`, and on any free port."""
    words[words.index("--out") + 1] = Path(tempfile.mkdtemp(dir=lanner.folder)) / "labels"
    if "--port" in words:
        del words[words.index("--port") : words.index("--port") + 2]
    if is_audited := "audit" in words:
        suspect = {"file": "old-data/train/images/2.jpg", "kind": "spurious", "bbox": [5, 6, 20, 30], "class": "red"}
        (lanner.folder / "audit").mkdir(exist_ok=True)
        (lanner.folder / "audit/audit.json").write_text(json.dumps({"format_version": 1, "suspects": [suspect]}))
    with lanner.start(*words) as process:
        try:
            counts = Client(process).state()["counts"]
        finally:
            process.kill()
    assert (counts["pictures"], counts["suspects"]) == ((12, 1) if is_audited else (8, 0))


@pytest.fixture
def reader(desk, start, passed, lanner, tmp_path):
    for file in desk.iterdir():
        if file.name not in ("RUN", "cache"):
            (tmp_path / file.name).symlink_to(file)
    for name in "RUN", "run", "run2":
        shutil.copytree(desk / "RUN", tmp_path / name, copy_function=os.link)

    def run(line):
        words = words_for_the_desk(line)
        if (gist := gist_of(words)) in passed:
            return
        if words[0] == "label":
            assert_serves_the_pictures(lanner, words)
            passed.add(gist)
            return
        is_another_model = bool({"--model", "--task"} & set(words))
        if words[0] == "train" and is_another_model:  # it starts from nothing, and later commands need a good run
            words[words.index("--out") + 1] = "untrained"
        out = tmp_path / (value_of("--out", words) or "none")
        if "--extend" in words:
            words += ["--steps", json.loads((out / "summary.json").read_text())["steps"] + 1]
        else:
            shutil.rmtree(out, ignore_errors=True)
            if words[0] in ("train", "plan"):
                words = [words[0], *(QUICK if is_another_model else start), *words[1:], "--steps", 2]
        if Path(words[1] if words[1:] else "").suffix in TRAINERS:
            words += ["--size", 64]
        if words[0] == "audit":  # test_audit.py gives it the time
            words += ["--weights", "none", "--size", 64, "--time", "1s"]
            assert "[time-too-short]" in lanner(*words, env=work_clock(), expect=3).stderr
        else:
            result = lanner(*words, expect=None if "cuda" in line else 0)
            if result.code == 0:
                assert_gives_its_result(lanner, words, result)
            else:
                assert "[no-device]" in result.stderr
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
def test_the_python_examples_run(page, reader, start, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    shutil.rmtree("run")
    code = blocks_of(CHECKOUT / page, "python").replace('"cat"', '"red"')
    exec(code.replace('time="10m"', f'steps=2, weights="{start[1]}", lr=1e-6, augment=[]'), {})
    assert package.load("model.onnx").predict("photo.jpg").names == ["red"]
    for file in re.findall(r'save\("(.*)"\)', code):
        assert Image.open(file).size == (200, 150)
    assert "print(" not in code or re.search(r"^red 0\.[5-9]", capsys.readouterr().out, re.M)


@pytest.mark.parametrize(
    ("page", "model", "line"),
    [
        ("live-video.md", "yolov6-n", r"^0 \['red'\] \[1\] "),
        ("keypoints.md", "quick-pose", r"^arrow tip \d+ \d+$"),
        ("oriented-boxes.md", "live-obb", r"^bar -?\d+ \[(\[\S+, \S+\],? ?){4}\]$"),
    ],
)
def test_a_guides_python_prints_what_its_model_finds(page, model, line, run_of, desk, monkeypatch, capsys):
    folder = run_of(model)[0].folder
    (folder / "photo.jpg").symlink_to(folder / "data/val/images/0.jpg")
    (folder / "drive.mp4").symlink_to(desk / "drive.mp4")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LANNER_CACHE", str(folder / "cache"))
    exec(blocks_of(CHECKOUT / "docs" / page, "python"), {})
    assert re.search(line, capsys.readouterr().out, re.M)


def test_the_table_of_diagnostics_has_the_sources_codes(lanner):
    files = [file for file in CHECKOUT.glob("src/**/*.[ch]*") if file.name != "diagnostic_table.cpp"]
    source = "".join(file.read_text() for file in files)
    outcomes = {}
    for row in lanner.json("explain")["codes"]:
        outcomes[row["code"]] = outcomes.get(row["code"], "") + row["outcome"]
    source += '"no-coco-weights" "no-dinov2-weights" "no-masks"'  # put together from the weights' or a shape's name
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
    assert sum(len(text.split()) for text in written if not text.startswith("<!--")) <= 22_000
