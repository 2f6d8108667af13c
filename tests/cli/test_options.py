"""One table gives every form of the options, and what a run saved decides how it resumes."""

import json
import re
import subprocess
import sys

import pytest
from blobs import QUICK, SMALLEST, write_blobs
from programs import CHECKOUT

import lanner as package

ODD_NAMES = ["nuts, bolts", "x=y", "back\\slash", "null"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    return write_blobs(tmp_path / "data")


def test_the_manual_and_pythons_keywords_are_up_to_date():
    subprocess.run([sys.executable, CHECKOUT / "toolchain" / "generate_reference.py", "--check"], check=True)


def test_no_family_is_named_outside_its_folder_and_the_list():
    models = CHECKOUT / "src" / "lanner" / "models"
    plain_english = r"//.*|quickest|CURLOPT_\w+"
    for family in (models / "families").iterdir():
        name = re.compile("-?".join(family.name), re.IGNORECASE)
        files = [file for root in ("src", "python") for file in (CHECKOUT / root).rglob("*.[chp]*")]
        code = {file: re.sub(plain_english, "", file.read_text()) for file in files if file.suffix != ".pyc"}
        naming = {file for file, text in code.items() if name.search(text)}
        assert {file for file in naming if not file.is_relative_to(family)} == {models / "catalog.cpp"}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_class_name_can_be_mapped_from_python(data, name):
    (data / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {json.dumps([name, 'green'])}\n")
    assert package.check(data, class_map={name: "a", "green": name + "!"})["classes"] == ["a", name + "!"]


def test_so_it_can_from_a_config_file_and_the_run_keeps_it(data, lanner, tmp_path):
    rules = {"red": "nuts, bolts=\\", "green": "null"}
    (tmp_path / "config.yaml").write_text(f"class_map: {json.dumps(rules)}\naugment: []\nlr-steps: [1, 5m]\n")
    recipe = lanner.json("train", data, "--out", "run", *SMALLEST, "--steps", 2, "--config", "config.yaml")["recipe"]
    assert (recipe["classes"], recipe["augment"], recipe["lr_steps"]) == (list(rules.values()), [], [1, "300s"])
    assert lanner.json("plan", data, "--config", "run/recipe.yaml")["recipe"] == recipe
    typed = r"green=null, red=nuts\, bolts\=\\"
    assert lanner.json("check", data, "--class-map", typed)["classes"] == recipe["classes"]
    assert lanner.json("train", data, "--out", "run", "--steps", 3, "--extend")["recipe"] == recipe | {"steps": 3}
    assert package.load(tmp_path / "run", classes=ODD_NAMES[:2]).classes == ODD_NAMES[:2]


def test_a_rule_with_no_target_is_refused(data, lanner, tmp_path):
    (tmp_path / "config.yaml").write_text("class_map:\n  red:\n")
    assert lanner("plan", data, *QUICK, "--config", "config.yaml", "--json", expect=2).codes == ["bad-data-option"]
    with pytest.raises(package.UsageError, match="rule for red"):
        package.check(data, class_map={"red": None})


def test_a_repeated_class_map_adds_its_rules_in_every_command(data, lanner):
    rules = ("--class-map", "red=a", "--class-map", "green=b")
    assert lanner.json("check", data, *rules)["classes"] == ["a", "b"]
    assert lanner.json("plan", data, *QUICK, *rules)["recipe"]["classes"] == ["a", "b"]


def test_a_run_resumes_with_its_own_recipe_and_split_whatever_the_defaults_are(lanner, tmp_path):
    """The run's files are changed to what a Lanner with other defaults would have written."""
    write_blobs(tmp_path / "data", splits=(("train", 10),))
    words = ("train", "data", "--out", "run", *SMALLEST)
    first = lanner.json(*words, "--steps", 2, "--average", "off", "--augment", "flip")
    recipe = tmp_path / "run" / "recipe.yaml"
    recipe.write_text(re.sub(r"average: .*\n", "", recipe.read_text()).replace("[flip]", "flip"))
    record = json.loads((tmp_path / "run" / "dataset.json").read_text())
    record["splits"]["val"].update([record["splits"]["train"].popitem()])
    del record["contents"]
    (tmp_path / "run" / "dataset.json").write_text(json.dumps(record))
    (tmp_path / "run" / ".lanner-outputs").unlink()

    resumed = lanner.json(*words, "--steps", 3, "--extend")
    assert resumed["recipe"] == first["recipe"] | {"steps": 3}
    assert lanner.json("eval", "run")["details"]["bbox"]["objects"] == first["details"]["bbox"]["objects"] + 1
    assert json.loads((tmp_path / "run" / "dataset.json").read_text())["splits"] == record["splits"]
