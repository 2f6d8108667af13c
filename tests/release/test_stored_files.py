"""Today's build evaluates, resumes, extends and exports what a release stored, to that release's figures."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from releases import BUDGET, DATA, FIRST, MODELS, PROFILES, TODAY, keys_of, profiles_of, runs_of, steps_of, train_words
from safetensors import safe_open
from safetensors.torch import load_file

every_model = pytest.mark.parametrize(
    ("release", "model"), [(commit, model) for commit in MODELS for model in MODELS[commit]], indirect=True
)


@pytest.fixture(scope="session")
def model(request):
    return request.param


@pytest.fixture(scope="session")
def runs(release, model):
    """A fixture, so that a failure to write them is not repeated for each test."""
    return runs_of(release, model)


@pytest.fixture
def stored(runs, tmp_path):
    """`folder` has a copy of the release's data and cache. `take` adds one of other folders, which are large."""
    original, figures = runs

    def take(*names):
        for name in names:
            shutil.copytree(original / name, tmp_path / name)

    take(*(name for name in ("data", "cache") if (original / name).exists()))
    return SimpleNamespace(original=original, folder=tmp_path, figures=figures, take=take)


def assert_same_report(today, released):
    assert keys_of(released) <= keys_of(today)
    for kind, figures in released.get("metrics", {}).items():
        assert today["metrics"][kind] == pytest.approx(figures, abs=1e-6)


def assert_same_rows(*folders):
    today, released = (json.loads((folder / "predictions.json").read_text()) for folder in folders)
    assert keys_of(released) <= keys_of(today)
    assert {row["file"] for row in today} == {row["file"] for row in released}
    for file in {row["file"] for row in released}:
        own, theirs = ([row for row in rows if row["file"] == file] for rows in (today, released))
        # Those releases stopped at 100 or 300 objects.
        for ours, row in zip(own[: len(theirs)] if len(theirs) in (100, 300) else own, theirs, strict=True):
            assert ours["class"] == row["class"]
            assert ours["score"] == pytest.approx(row["score"], abs=1e-3)
            assert ours["bbox"] == pytest.approx(row["bbox"], rel=1e-3, abs=1 / 64)  # to which they are rounded
    return len(released)


def assert_same_best_rows(release, folder, released_model, todays_model, *options):
    """However low a model's scores are."""
    options = ("data/train/images", "--threshold", 0.001, "--max-detections", 2, "--no-pictures", *options, "--out")
    release(folder, "predict", released_model, *options, "released")
    TODAY(folder, "predict", todays_model, *options, "today", "--row-per-class")
    assert assert_same_rows(folder / "today", folder / "released") > 0


def assert_same_update(start, today, released):
    start, today, released = (load_file(file) for file in (start, today, released))
    assert today.keys() == released.keys()
    ours, theirs = (torch.cat([(end[name] - start[name]).flatten() for name in released]) for end in (today, released))
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


@pytest.mark.parametrize("release", [FIRST], indirect=True)
def test_both_versions_of_the_weights_are_covered(release):
    files = [runs_of(release, model)[0] / "whole" / "best.safetensors" for model in MODELS[FIRST]]
    assert {safe_open(file, "pt").metadata()["format_version"] for file in files} == {"1", "2"}


@every_model
def test_weights_give_the_same_figures_and_predictions(stored, release):
    stored.take("whole", "found")
    assert stored.figures["eval"]["details"]["bbox"]["detections"] > 0
    assert_same_report(TODAY(stored.folder, "eval", "whole", *DATA, *BUDGET), stored.figures["eval"])
    options = ("--out", "again", "--threshold", 0.1, *BUDGET, "--row-per-class")
    report = TODAY(stored.folder, "predict", "whole", "data/train/images", *options)
    assert_same_report(report, stored.figures["predict"])
    assert_same_rows(stored.folder / "again", stored.folder / "found")
    assert_same_best_rows(release, stored.folder, "whole", "whole", *BUDGET)


def last_of(folder, *runs):
    return [folder / run / "last.safetensors" for run in runs]


@every_model
def test_a_finished_run_is_left_as_it_is_and_extends_to_the_same_end(stored, model):
    stored.take("whole")
    (own,), (whole, extended) = last_of(stored.folder, "whole"), last_of(stored.original, "whole", "extended")
    assert_same_report(TODAY(stored.folder, *train_words(model, "whole")), stored.figures["train"])
    assert own.read_bytes() == whole.read_bytes()
    TODAY(stored.folder, *train_words(model, "whole", steps_of(model) + 4), "--extend")
    assert_same_update(whole, own, extended)


@every_model
@pytest.mark.parametrize("with_options", [True, False])
def test_a_stopped_run_resumes_to_the_same_end(stored, model, with_options):
    stored.take("stopped")
    words = train_words(model, "stopped")
    report = TODAY(stored.folder, *(words if with_options else words[:4]))
    assert (report["steps"], report["recipe"]) == (steps_of(model), stored.figures["train"]["recipe"])
    assert keys_of(stored.figures["train"]) - keys_of(report) <= keys_of({"diagnostics": report["diagnostics"]})
    start, whole = last_of(stored.original, "stopped", "whole")
    assert_same_update(start, *last_of(stored.folder, "stopped"), whole)


@every_model
def test_a_stored_recipe_trains_the_same_weights_from_the_stored_features(stored, model):
    def features():
        return {file: file.stat().st_ino for file in stored.folder.glob("cache/features/*/*.features")}

    before = features()
    assert bool(before) == ("quick" in model)
    words = ("train", "data", "--config", stored.original / "short/recipe.yaml", "--out")
    TODAY(stored.folder, *words, "again")
    # A validation picture is now decoded whole, and has other features.
    assert before.items() <= features().items()
    assert len(features()) <= len(before) + stored.figures["eval"]["images"]
    TODAY(stored.folder, *words, "start", "--lr", 1e-12)
    assert_same_update(*last_of(stored.folder, "start", "again"), *last_of(stored.original, "short"))


@every_model
def test_old_and_new_exports_give_the_same_figures(stored, release, model):
    stored.take("whole")
    for profile in profiles_of(release, model):
        options = ("--out", "whole/new.onnx", "--row-per-class", *PROFILES[profile])
        report = TODAY(stored.folder, "export", "whole", *options)
        assert_same_report(report, stored.figures[f"export {profile}"])
        for file in f"whole/{profile}.onnx", "whole/new.onnx":
            if profile != "fixed":
                assert_same_report(TODAY(stored.folder, "eval", file, *DATA), stored.figures[f"eval {profile}"])
                continue
            # For a fixed file, that release's eval reduced JPEGs while it decoded them. Its predict did not.
            assert_same_best_rows(release, stored.folder, "whole/fixed.onnx", file)


@pytest.mark.parametrize("model", ["yolov6-n"], indirect=True)
def test_the_releases_other_outputs_are_their_users(stored):
    stored.take("whole", "found")
    folder = stored.folder
    before = {file: file.read_bytes() for file in [*(folder / "found").iterdir(), folder / "whole/epd.onnx"]}
    for words in (
        ("predict", "whole", "data/train/images", "--out", "found"),
        ("export", stored.original / "short", "--out", "whole/epd.onnx", *PROFILES["epd"]),
    ):
        assert TODAY(folder, *words, expect=1)["diagnostics"][-1]["code"] == "not-lanners-file"
    assert {file: file.read_bytes() for file in before} == before
