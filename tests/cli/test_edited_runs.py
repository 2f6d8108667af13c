"""A run goes on, and keeps its user's edits, whatever has become of its folder."""

import json
import shutil

import pytest
from blobs import QUICK, write_blobs

TRAIN = ("train", "data", "--out", "run", "--model", "yolov6-n", *QUICK, "--threads", 1, "--json")
EXTEND = (*TRAIN, "--steps", 3, "--extend")


@pytest.fixture(scope="module")
def finished(program_in):
    lanner = program_in()
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)))
    lanner(*TRAIN, "--steps", 2, "--class-map", "red=rose")
    return lanner.folder


@pytest.fixture
def run(finished, lanner):
    return shutil.copytree(finished, lanner.folder, dirs_exist_ok=True) / "run"


def add_to(file, text):
    file.write_text(file.read_text() + text)
    return file.read_text()


def delete_ledgers(run):
    for ledger in list(run.rglob(".lanner-outputs")):
        ledger.unlink()


def test_a_run_resumes_around_edited_records(lanner, run):
    notes = {"recipe.yaml": "# mine\n", "dataset.json": "\n", "metrics.csv": "mine\n", "report.html": "<p>mine"}
    edited = {name: add_to(run / name, text) for name, text in notes.items()}
    (run / "summary.json").write_text('{"format_version": 1, "sta')
    result = lanner(*TRAIN)
    assert (result.json["status"], result.json["steps"]) == ("finished", 2)
    assert {"not-lanners-file", "report-not-written"} <= set(result.codes)
    assert {name: (run / name).read_text() for name in notes} == edited
    assert (run / "summary.json.damaged").read_text().endswith('"sta')


@pytest.mark.parametrize("with_ledger", [True, False])
def test_an_edited_recipe_is_extended_by_its_user(lanner, run, with_ledger):
    if not with_ledger:
        delete_ledgers(run)
    edited = add_to(run / "recipe.yaml", "# mine\n")
    assert "`steps: 3`" in lanner(*EXTEND, expect=1).diagnostic("not-lanners-file")["help"]
    assert (run / "recipe.yaml").read_text() == edited
    (run / "recipe.yaml").write_text(edited := edited.replace("steps: 2", "steps: 3"))
    assert lanner(*EXTEND).json["steps"] == 3
    assert (run / "recipe.yaml").read_text() == edited


def test_a_run_is_used_whatever_its_recipe_has_become(lanner, run):
    add_to(run / "recipe.yaml", "author: me\n")
    assert "run-class-map" in lanner("eval", "run", "--json").codes
    add_to(run / "recipe.yaml", "[no yaml\n")
    assert "bad-config" in lanner("eval", "run", "--json").codes
    (run / "dataset.json").write_text("{")
    lanner("predict", "run", "data/val/images", "--out", "found")
    lanner("export", "run", "--out", "model.onnx")


def test_a_run_without_its_ledgers_goes_on_and_keeps_a_copy_of_its_records(lanner, run):
    delete_ledgers(run)
    edited = add_to(run / "metrics.csv", "mine\n")
    result = lanner(*EXTEND)
    assert not {"not-lanners-file", "report-not-written"} & set(result.codes)
    assert json.loads((run / "summary.json").read_text())["steps"] == 3
    assert [file.name for file in run.glob("checkpoints/*.safetensors")] == ["step-00000003.safetensors"]
    assert (run / "earlier/metrics.csv").read_text() == edited


def test_changed_weights_are_set_aside(lanner, run):
    changed = (run / "best.safetensors").read_bytes()[:-4] + b"mine"
    (run / "best.safetensors").write_bytes(changed)
    assert "best-weights-lost" in lanner(*TRAIN).codes
    assert (run / "best.safetensors.damaged").read_bytes() == changed
