"""The quick model and its cache of features, as a user meets them."""

import json
import os
import shutil
import signal
import time

import pytest
import torchvision
from blobs import QUICK, write_blobs
from PIL import Image
from programs import wait_until, work_clock
from safetensors.numpy import load_file, save_file

SHORT = ("--model", "quick", *QUICK, "--batch", 4, "--views", 2, "--steps", 6)


def features_in(lanner):
    return {file: file.stat().st_ino for file in (lanner.folder / "cache").glob("features/*/*.features")}


def weights_of(lanner, run):
    return (lanner.folder / run / "last.safetensors").read_bytes()


@pytest.fixture(scope="module")
def first(program_in):
    """A folder with `data`, a finished `run`, and the cache that it filled."""
    lanner = program_in()
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)))
    lanner("train", "data", "--out", "run", *SHORT)
    assert len(features_in(lanner)) == 2 * 4 + 2
    return lanner


@pytest.fixture
def again(first, lanner):
    for name in "data", "cache":
        shutil.copytree(first.folder / name, lanner.folder / name)
    return lanner


@pytest.fixture
def with_dinov2(first, lanner):
    """A cache with a file in the place and form of the published one."""
    weights = load_file(first.folder / "run/last.safetensors")
    file = lanner.folder / "cache/weights/facebook/dinov2-small/model.safetensors"
    file.parent.mkdir(parents=True)
    save_file({name[9:]: value for name, value in weights.items() if name.startswith("backbone.")}, file)
    write_blobs(lanner.folder / "data")
    return lanner


def test_it_learns_boxes_and_masks_and_eval_agrees(run_of):
    lanner, report = run_of("quick-seg")
    assert report["metrics"]["bbox"]["AP50"] > 0.8
    assert report["metrics"]["segm"]["AP50"] > 0.8
    assert lanner.json("eval", "run", "data")["metrics"] == report["metrics"]


@pytest.mark.parametrize("state", ["full", "off", "too small", "damaged", "not a folder"])
def test_the_cache_changes_no_bit(first, again, state):
    files = sorted(features_in(again))
    limit = {"off": "0", "too small": "150KiB"}.get(state, "")
    if state == "damaged":
        files[0].write_bytes(files[0].read_bytes()[:-900])
        files[1].write_bytes(b"")
        for file in files[2:]:
            file.write_bytes(file.read_bytes()[:20_000] + bytes(500) + file.read_bytes()[20_500:])
    elif state != "full":
        shutil.rmtree(again.folder / "cache/features")
    if state == "not a folder":
        (again.folder / "cache/features").write_text("mine")
    before = features_in(again)
    result = again("train", "data", "--out", "run", *SHORT, "--json", env={"LANNER_FEATURE_CACHE_LIMIT": limit})
    assert weights_of(again, "run") == weights_of(first, "run")
    assert result.json["metrics"] == json.loads((first.folder / "run/summary.json").read_text())["metrics"]
    assert ("features-not-stored" in result.codes) == (state not in ("full", "damaged"))
    assert (features_in(again) == before) == (state not in ("too small", "damaged"))
    assert state != "too small" or 0 < sum(file.stat().st_size for file in features_in(again)) <= 150 * 1024


def test_only_a_new_image_is_computed_after_the_labels_change(again):
    before = features_in(again)
    (again.folder / "data/train/labels/0.txt").write_text("1 0.5 0.5 0.2 0.2\n")
    (again.folder / "data/train/images/1.jpg").rename(again.folder / "data/train/images/moved.jpg")
    (again.folder / "data/train/labels/1.txt").rename(again.folder / "data/train/labels/moved.txt")
    Image.new("RGB", (96, 72), "blue").save(again.folder / "data/val/images/0.jpg")
    again("train", "data", "--out", "run", *SHORT)
    assert before.items() < features_in(again).items()
    assert len(features_in(again)) == len(before) + 1


def test_other_weights_have_features_of_their_own(again):
    again("train", "data", "--out", "run", *SHORT, "--seed", 1)
    assert len(features_in(again)) == 20


def test_two_runs_fill_one_cache_while_it_is_being_emptied(first, again):
    shutil.rmtree(again.folder / "cache")
    runs = [again.start("train", "data", "--out", name, *SHORT) for name in "ab"]
    while any(run.poll() is None for run in runs):
        shutil.rmtree(again.folder / "cache/features", ignore_errors=True)
        time.sleep(0.15)
    assert [run.returncode for run in runs] == [0, 0], [run.communicate()[1] for run in runs]
    assert weights_of(again, "a") == weights_of(again, "b") == weights_of(first, "run")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_filling_resumes(lanner, how):
    write_blobs(lanner.folder / "data", splits=(("train", 30), ("val", 2)))
    words = ("train", "data", *SHORT, "--size", 160, "--steps", 30)
    with lanner.start(*words, "--out", "run", start_new_session=True) as process:
        wait_until(lambda: len(features_in(lanner)) >= 20, process)
        os.killpg(process.pid, how)
    before = features_in(lanner)
    lanner(*words, "--out", "run")
    assert before.items() < features_in(lanner).items()
    assert not list((lanner.folder / "cache").glob("features/*/.*"))
    lanner(*words, "--out", "whole", env={"LANNER_CACHE": "other"})
    assert weights_of(lanner, "run") == weights_of(lanner, "whole")


def test_it_is_the_default_whatever_tunes_it_and_a_limit_is_said(with_dinov2):
    def plan(*words):
        return with_dinov2("plan", "data", *words, "--json", expect=None)

    for words in (), ("--size", 64, "--augment", "vflip,mosaic", "--lr", 0.001), ("--optimizer", "sgd", "--time", "1h"):
        assert plan(*words).json["recipe"]["model"] == "quick"
    for words, cause in (("--weights", "imagenet"), "imagenet"), (("--memory", "400MiB"), "400 MiB"):
        result = plan(*words)
        assert cause in result.diagnostic("other-default-model")["message"]
        # The other model's weights are not there, so it gets only as far as asking for them.
        assert "resnet18" in result.diagnostic("download-failed")["message"]
    refusal = with_dinov2("plan", "data", "--model", "yolov6-n", "--views", 2, "--json", expect=2)
    assert "--model quick" in refusal.diagnostic("not-supported")["help"]


def test_offline_with_only_the_resnet_it_trains_that(lanner):
    resnet = lanner.folder / "cache/weights/timm/resnet18.a1_in1k/model.safetensors"
    resnet.parent.mkdir(parents=True)
    save_file({name: value.numpy() for name, value in torchvision.models.resnet18().state_dict().items()}, resnet)
    result = lanner("plan", write_blobs(lanner.folder / "data"), "--json")
    assert (result.json["recipe"]["model"], result.json["recipe"]["weights"]) == ("faster-rcnn-lite", "imagenet")
    assert "no-dinov2-weights" in result.codes


def test_the_recipe_follows_the_time_the_objects_and_the_cache(with_dinov2):
    lanner = with_dinov2
    lanner.env |= work_clock()
    data = write_blobs(lanner.folder / "large", splits=(("train", 100), ("val", 2)), size=(640, 480))
    slowly = ("--threads", 1, "--precision", "fp32")
    plans = [lanner.in_least_time("plan", data, *slowly, time=time).json for time in ("15s", "10m", "100h")]
    short, medium, long = (plan["recipe"] for plan in plans)
    assert int(short["size"]) < int(medium["size"]) == int(long["size"])
    assert short["views"] < medium["views"] <= long["views"]
    assert short["head_width"] < long["head_width"]
    assert long["trained_blocks"] == 0
    assert all(len(plan["reasons"]) == 3 and plan["expected_image_seconds"] > 0 for plan in plans)
    for file in data.glob("train/labels/*"):
        file.write_text("0 0.5 0.5 0.025 0.025\n")
    assert int(lanner.json("plan", data, "--time", "2h")["recipe"]["size"]) > int(medium["size"])

    assert lanner.json("plan", "data", "--time", "1m")["recipe"]["size"] == "192"
    lanner("train", "data", "--out", "run", "--model", "quick", "--size", 224, "--steps", 2, "--views", 1)
    text = lanner("plan", "data", "--time", "1m").stdout
    assert "size 224: the cache has features of this size already" in text
    assert "ms to predict an image" in text
    for other in ("--weights", "none"), ("--kernels", "reference"), ("--trained-blocks", 1):
        assert lanner.json("plan", "data", "--model", "quick", "--time", "1m", *other)["recipe"]["size"] == "192"
    assert lanner.json("plan", "data", "--steps", 9)["recipe"]["size"] == "192"


def test_only_the_last_blocks_learn_and_a_run_starts_another(first, again):
    words = ("--weights", first.folder / "run", "--trained-blocks", 1, "--steps", 2)
    recipe = again.json("train", "data", "--out", "run", *words)["recipe"]
    assert (recipe["model"], recipe["size"], recipe["optimizer"]) == ("quick", "64", "muon")
    before, after = (load_file(lanner.folder / "run/last.safetensors") for lanner in (first, again))
    moved = {name for name in before if name.startswith("backbone") and (before[name] != after[name]).any()}
    assert moved
    assert all(name.startswith("backbone.encoder.layer.11.") for name in moved)


def test_it_stays_within_its_budget(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 100), ("val", 8)), size=(400, 400))
    words = ("--model", "quick", "--weights", "none", "--size", 384, "--views", 1, "--steps", 30, "--memory", "440MiB")
    report = lanner.json("train", "data", "--out", "run", *words)
    assert sum(file.stat().st_size for file in features_in(lanner)) > 150 * 2**20
    assert report["memory"]["peak_bytes"] <= 440 * 2**20
    assert not report["recoveries"]
