"""The commands, the Python and the C++ in a release's README.md, docs/ and examples/ work with today's build.

What today's manual still has, word for word, is left to `make test`.
"""

import json
import re
import shutil
import sys

import pytest
from blobs import SMALLEST
from manual_pages import blocks_of, commands_in, lay_desk, words_for_the_desk
from PIL import Image
from programs import CHECKOUT, COMPILER
from releases import TODAY

TOOLS = CHECKOUT / ".toolchain" / "build"
PYPI_PYTHON = CHECKOUT / ".toolchain" / "pypi" / "bin" / "python"
SHORT = {"model": "yolov6-n", "weights": "none", "size": 64, "batch": 2, "steps": 2}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """With a run that finds the desk's objects, and its exported files."""
    folder = tmp_path_factory.mktemp("desk")
    lay_desk(folder)
    recipe = ("--model", "quick", "--weights", "none", "--size", 96, "--batch", 4, "--views", 4, "--steps", 150)
    TODAY(folder, "train", "DATA", "--out", "RUN", *recipe)
    for name, profile in ("model", "standard"), ("cells", "standard"), ("fixed", "fixed"):
        TODAY(folder, "export", "RUN", "--out", f"{name}.onnx", "--profile", profile)
    return folder


@pytest.fixture
def folder(desk, tmp_path):
    for file in desk.iterdir():
        (tmp_path / file.name).symlink_to(file)
    return tmp_path


def test_the_commands_run(release, folder):
    known = {line for page in TODAY.pages for line in commands_in(blocks_of(page))}
    lines = [line for page in release.pages for line in commands_in(blocks_of(page))]
    assert len(lines) > 20
    for line in dict.fromkeys(line for line in lines if line not in known or "drafts" in line):
        words = [{"run": "RUN"}.get(word, word) for word in words_for_the_desk(line)]
        if words[0] in ("train", "plan"):
            words = [words[0], *(() if "--weights" in words else SMALLEST), *words[1:], "--steps", 2]
        if "--out" in words and "drafts" not in words:
            words[words.index("--out") + 1] = "new/" + words[words.index("--out") + 1]
            words = [word for word in words if word != "--extend"]
        shutil.rmtree(folder / "new", ignore_errors=True)
        (folder / "new").mkdir()
        result = TODAY.program(folder)(*words, "--json", expect=None)
        excuse = "no-device" if "cuda" in line else "time-too-short" if words[0] == "audit" else None
        assert result.code == 0 or excuse in result.codes, f"{line}\n{result.stderr}"


def test_the_python_in_the_pages_runs(release, folder):
    programs = [code for page in release.pages if (code := blocks_of(page, "python"))]
    assert programs
    for number, code in enumerate(programs):
        own = code.replace('time="10m"', 'weights="RUN", lr=1e-6, steps=2').replace('"run"', f'"run{number}"')
        own = re.sub(r'"[^"]*/JPEGImages/[^"]*"', '"photo.jpg"', own.replace('"model.onnx"', f'"model{number}.onnx"'))
        printed = TODAY.program(folder, sys.executable)("-c", own).stdout
        assert "print(" not in code or re.search(r"^red ", printed, re.MULTILINE), printed


def changed_example(release, name):
    file, own = release.root / "examples" / name, CHECKOUT / "examples" / name
    if not file.exists():
        pytest.skip("that release had no such example")
    if own.exists() and own.read_bytes() == file.read_bytes():
        pytest.skip("today's example is the same")
    return file


@pytest.mark.parametrize("name", ["detect.py", "detect_opencv.py", "detect_openvino.py"])
def test_a_python_example_finds_the_object(release, folder, name):
    words = changed_example(release, name), "model.onnx" if name == "detect.py" else "fixed.onnx", "photo.jpg"
    assert TODAY.program(folder, PYPI_PYTHON)(*words).stdout.startswith("red ")


def test_the_mlflow_example_logs_each_step(release, folder):
    example = changed_example(release, "log_to_mlflow.py")
    env = dict.fromkeys(["MLFLOW_ALLOW_FILE_STORE", "MLFLOW_DISABLE_TELEMETRY"], "true")
    env["MLFLOW_TRACKING_URI"] = f"file://{folder}/logged"
    TODAY.program(folder, PYPI_PYTHON)(example, "DATA", "own", *(f"{key}={SHORT[key]}" for key in SHORT), env=env)
    assert len(next(folder.glob("logged/*/*/metrics/loss")).read_text().splitlines()) == SHORT["steps"]


def test_the_notebooks_code_runs(release, desk, tmp_path):
    cells = json.loads(changed_example(release, "from_labels_to_onnx.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    shutil.copy(desk / "day2.zip", tmp_path / "labels.zip")
    TODAY.program(tmp_path, PYPI_PYTHON)("-c", re.sub(r"(?m)^[%!].*", "", code.replace('{"time": "5m"}', str(SHORT))))
    assert (tmp_path / "model.onnx").exists()


def test_the_onnx_runtime_example_finds_the_object(release, folder):
    example = changed_example(release, "detect.cpp")
    headers = next(TOOLS.glob("include/**/onnxruntime_cxx_api.h")).parent
    libraries = f"-L{TOOLS}/lib", f"-Wl,-rpath,{TOOLS}/lib", "-lonnxruntime"
    TODAY.tool(COMPILER, "-std=c++20", example, f"-I{headers}", *libraries, "-o", folder / "detect")
    (folder / "frame").write_bytes(Image.open(folder / "photo.jpg").tobytes())
    with (folder / "frame").open() as frame:
        assert TODAY.program(folder, folder / "detect")("model.onnx", 200, 150, stdin=frame).stdout.startswith("0 ")


def test_the_librarys_example_builds_and_runs(release, folder):
    """After the changelog's step, and with `run_as_guest`, which the manual names beside it."""
    TODAY.tool("cmake", "--install", "build", "--prefix", folder / "prefix")
    project = shutil.copytree(release.root / "examples" / "library", folder / "project")
    source = (project / "train_and_find.cpp").read_text()
    step = next(line for line in (TODAY.root / "CHANGELOG.md").read_text().splitlines() if "`open_model`" in line)
    old, new = (re.findall(r"`([\w:]+)`", cell) for cell in step.split("|")[1:3])
    for before, after in zip(old, new, strict=True):  # only the first release's example has these names
        before, after = (re.sub(r"\w+::", "].", name) if "::" in name else f"::{name}" for name in (before, after))
        source = source.replace(before, after)
    source += '#include "lanner/api/guest.h"\nvoid as_a_guest() { lanner::run_as_guest([] {}); }\n'
    (project / "train_and_find.cpp").write_text(source)
    settings = f"-DCMAKE_CXX_COMPILER={COMPILER}", f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}"
    TODAY.tool("cmake", "-S", project, "-B", project / "build", "-GNinja", *settings)
    TODAY.tool("cmake", "--build", project / "build")
    printed = TODAY.program(folder, project / "build/train_and_find")("DATA", "own", 3, "photo.jpg").stdout
    assert printed.startswith("finished after 3 steps\n")
