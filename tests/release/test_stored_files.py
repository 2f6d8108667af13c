"""Today's build evaluates, resumes, extends and exports what a release stored, to that release's figures."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from releases import MODELS, PROFILES, STEPS, TODAY, keys_of, profiles_of, stored_by, train_words
from safetensors import safe_open
from safetensors.torch import load_file

DATA = ("data", "--class-map", "green=lime")


@pytest.fixture(params=MODELS)
def stored(request, release, tmp_path):
    """A copy of the release's files, in `folder`."""
    original = stored_by(release, request.param)
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    figures = json.loads((original / "figures.json").read_text())
    return SimpleNamespace(model=request.param, folder=tmp_path, figures=figures)


def assert_same_report(today, released):
    assert keys_of(released) <= keys_of(today)
    for kind, figures in released.get("metrics", {}).items():
        assert today["metrics"][kind] == pytest.approx(figures, abs=1e-6)


def assert_same_update(start, today, released):
    start, today, released = (load_file(file) for file in (start, today, released))
    assert today.keys() == released.keys()
    ours, theirs = (torch.cat([(end[name] - start[name]).flatten() for name in released]) for end in (today, released))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_both_versions_of_the_weights_are_covered(release):
    files = [stored_by(release, model) / "whole" / "best.safetensors" for model in MODELS]
    assert {safe_open(file, "pt").metadata()["format_version"] for file in files} == {"1", "2"}


def test_weights_give_the_same_figures_and_predictions(stored):
    assert stored.figures["eval"]["details"]["bbox"]["detections"] > 0
    # With a budget, JPEGs are reduced while they are decoded, as that release always did.
    assert_same_report(TODAY(stored.folder, "eval", "whole", *DATA, "--memory", "2GiB"), stored.figures["eval"])
    options = ("--out", "again", "--threshold", 0.1, "--memory", "2GiB", "--row-per-class")
    report = TODAY(stored.folder, "predict", "whole", "data/train/images", *options)
    assert_same_report(report, stored.figures["predict"])
    today, released = (json.loads((stored.folder / out / "predictions.json").read_text()) for out in ("again", "found"))
    assert keys_of(released) <= keys_of(today)
    # That release put 10.jpg before 2.jpg.
    today, released = (sorted(rows, key=lambda row: row["file"]) for rows in (today, released))
    assert [row["class"] for row in today] == [row["class"] for row in released]
    for ours, theirs in zip(today, released, strict=True):
        assert [ours["score"], *ours["bbox"]] == pytest.approx([theirs["score"], *theirs["bbox"]], rel=1e-3, abs=1e-3)


def test_a_finished_run_is_left_as_it_is(stored):
    before = (stored.folder / "whole" / "last.safetensors").read_bytes()
    assert_same_report(TODAY(stored.folder, *train_words("data", stored.model, "whole")), stored.figures["train"])
    assert (stored.folder / "whole" / "last.safetensors").read_bytes() == before


@pytest.mark.parametrize("with_options", [True, False])
def test_a_stopped_run_resumes_to_the_same_end(stored, with_options):
    folder = stored.folder
    shutil.copy(folder / "stopped" / "last.safetensors", folder / "start.safetensors")
    words = train_words("data", stored.model, "stopped")
    report = TODAY(folder, *(words if with_options else words[:4]))
    assert (report["steps"], report["recipe"]) == (STEPS, stored.figures["train"]["recipe"])
    assert keys_of(stored.figures["train"]) - keys_of(report) <= keys_of({"diagnostics": report["diagnostics"]})
    assert_same_update(*(folder / name for name in ("start.safetensors", *ends_of("stopped", "whole"))))


def ends_of(*runs):
    return [f"{run}/last.safetensors" for run in runs]


def test_a_run_extends_to_the_same_end(stored):
    shutil.copytree(stored.folder / "whole", stored.folder / "longer")
    TODAY(stored.folder, *train_words("data", stored.model, "longer", STEPS + 4), "--extend")
    assert_same_update(*(stored.folder / name for name in ends_of("whole", "longer", "extended")))


def test_a_stored_recipe_trains_the_same_weights(stored):
    TODAY(stored.folder, "train", "data", "--out", "again", "--config", "short/recipe.yaml")
    TODAY(stored.folder, "train", "data", "--out", "start", "--config", "short/recipe.yaml", "--lr", 1e-12)
    assert_same_update(*(stored.folder / name for name in ends_of("start", "again", "short")))


def test_old_and_new_exports_give_the_same_figures(stored):
    for profile in profiles_of(stored.model):
        options = ("--out", "whole/new.onnx", "--row-per-class", *PROFILES[profile])
        report = TODAY(stored.folder, "export", "whole", *options)
        assert_same_report(report, stored.figures[f"export {profile}"])
        for file in f"whole/{profile}.onnx", "whole/new.onnx":
            assert_same_report(TODAY(stored.folder, "eval", file, *DATA), stored.figures[f"eval {profile}"])


def test_the_releases_other_outputs_are_their_users(stored):
    folder = stored.folder
    before = {file: file.read_bytes() for file in [*(folder / "found").iterdir(), folder / "whole/epd.onnx"]}
    for words in (
        ("predict", "whole", "data/train/images", "--out", "found"),
        ("export", "short", "--out", "whole/epd.onnx", *PROFILES["epd"]),
    ):
        assert TODAY(folder, *words, expect=1)["diagnostics"][-1]["code"] == "not-lanners-file"
    assert {file: file.read_bytes() for file in before} == before
