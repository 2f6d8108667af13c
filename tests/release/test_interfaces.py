"""What a release offered still works: options, JSON keys, Python calls, and programs written against api/."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import COMPILER
from releases import CHECKOUT, TODAY, keys_of

LIST_PYTHON_NAMES = """
import inspect, json, lanner
from lanner import _options
names = []
for owner in lanner, _options:
    for name in getattr(owner, "__all__", None) or dir(owner):
        value = getattr(owner, name)
        if inspect.isfunction(value) and owner is lanner:
            for place, one in enumerate(inspect.signature(value).parameters.values()):
                names.append(f"{name} {place if one.kind == one.POSITIONAL_OR_KEYWORD else ''} {one.name}")
        elif inspect.isclass(value) and value.__module__.startswith("lanner"):
            names += [f"{name}.{member}" for member in (*dir(value), *getattr(value, "__annotations__", ()))]
print(json.dumps([name for name in names if "._" not in name]))
"""


def options_of(build, folder):
    """Each command's options, with whether they take a value, and the values that are completed."""
    offered = set()
    for command in re.findall(r"^  ([a-z]+)  ", build(folder, "--help")["help"], re.MULTILINE):
        listed = re.findall(r"^  (--[a-z-]+)( \S)?", build(folder, command, "--help")["help"], re.MULTILINE)
        offered |= {(command, name, bool(value)) for name, value in listed}
    for command, name, values in re.findall(
        r'"(\w+) (--\S+) "\*\) offer="(.*)"', build(folder, "completion", "bash")["script"]
    ):
        offered |= {(command, name, value) for value in values.split()}
    return offered


def test_every_option_and_choice_is_still_offered(release, tmp_path):
    released = options_of(release, tmp_path)
    assert len(released) > 200
    assert released <= options_of(TODAY, tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "--version",
        "models",
        "doctor",
        "check data --preview OUT",
        "check nowhere",
        "convert data --to coco --out OUT",
        "plan data --weights none --size 64 --lr-steps 5,1m --average on",
        "plan data --model yolov6-n --size 64 --time 1m",
        "train nowhere --out OUT",
        "eval --truth truth.json --results results.json",
    ],
)
def test_every_json_key_is_still_given(release, tmp_path, line):
    """test_stored_files.py has the commands that take a model."""
    write_blobs(tmp_path / "data")
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}], "annotations": [row]}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps([row]))
    released = release(tmp_path, *line.replace("OUT", "old").split(), expect=None)
    assert keys_of(released) <= keys_of(TODAY(tmp_path, *line.replace("OUT", "new").split(), expect=None))


def test_every_python_name_and_keyword_is_still_there(release, tmp_path):
    released, today = (
        set(
            json.loads(
                subprocess.check_output([sys.executable, "-c", LIST_PYTHON_NAMES], env=build.environment(tmp_path))
            )
        )
        for build in (release, TODAY)
    )
    assert "TrainOptions.class_map" in released
    assert released <= today


def test_the_releases_own_python_tests_pass(release, tmp_path):
    shutil.copytree(release.root / "tests" / "cli", tmp_path / "tests" / "cli")
    shutil.copy(release.root / "pyproject.toml", tmp_path)
    (tmp_path / "build").symlink_to(CHECKOUT / "build")
    # What that release refused, and today's does: several devices, a path as a picture, and a call within `plan`.
    file = tmp_path / "tests" / "cli" / "test_python.py"
    text = re.sub(r'.*match="(lanner command|cannot call lanner)"\):\n.*\n', "", file.read_text())
    file.write_text(text.replace(', "one.png":', ":"))
    subprocess.run([sys.executable, "-m", "pytest", "tests/cli/test_python.py"], cwd=tmp_path, check=True)


def install(build, prefix):
    build.tool("cmake", "--install", "build", "--prefix", prefix)
    return prefix


def compiled(project, prefix, folder):
    compiler = COMPILER
    settings = (f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_PREFIX_PATH={prefix}")
    TODAY.tool("cmake", "-S", project, "-B", folder, "-GNinja", *settings)
    TODAY.tool("cmake", "--build", folder)
    write_blobs(folder / "data", outlines=True)
    return lambda name, *words: subprocess.check_output(
        [folder / name, *words], cwd=folder, env=TODAY.environment(folder), text=True
    )


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(TODAY, tmp_path_factory.mktemp("today"))


def test_the_releases_example_builds_and_runs(release, prefix, tmp_path):
    run = compiled(release.root / "examples" / "library", prefix, tmp_path)
    assert run("train_and_find", "data", "run", "3", "data/val/images/0.jpg").startswith("finished after 3 steps\n")


def test_every_header_still_compiles_alone(release, prefix):
    folders = [
        f"-isystem{root / 'include' / inner}"
        for root in (prefix, CHECKOUT / ".toolchain/build")
        for inner in ("", "opencv4")
    ]
    for header in sorted((release.root / "src" / "lanner" / "api").glob("*.h")):
        file = prefix / "include" / "lanner" / "api" / header.name
        TODAY.tool(COMPILER.name, "-std=c++20", "-fsyntax-only", "-w", "-xc++", *folders, file)


def test_a_program_that_uses_all_of_the_api_prints_the_same(release, prefix, tmp_path):
    released, today = (
        compiled(Path(__file__).with_name("caller"), own, tmp_path / name)("caller")
        for name, own in (("old", install(release, tmp_path / "prefix")), ("new", prefix))
    )
    assert released.endswith("done\n")
    assert today == released
