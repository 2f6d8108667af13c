"""What a release's manual names is still there: options, JSON keys, and Python's names."""

import json
import re
import sys

import pytest
from blobs import write_blobs
from releases import TODAY, keys_of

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


def test_every_python_name_and_keyword_in_the_manual_is_still_there(release, tmp_path):
    released, today = (
        set(json.loads(build.program(tmp_path, sys.executable)("-c", LIST_PYTHON_NAMES).stdout))
        for build in (release, TODAY)
    )
    files = [*release.pages, *release.root.glob("examples/*.*py*")]
    shown = set(re.findall(r"\w+", "".join(file.read_text() for file in files).replace("-", "_")))
    documented = {name for name in released if re.split("[ .]", name)[-1] in shown}
    assert {"TrainOptions.class_map", "Model.predict"} <= documented <= today
