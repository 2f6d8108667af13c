"""The live models, their teacher, unlabelled pictures and --fps, as a user meets them."""

import csv
import json
import re
import shutil
import signal
import subprocess

import pytest
from blobs import QUICK, label_of, share_found, write_blobs
from PIL import Image, ImageDraw
from programs import CHECKOUT, wait_until

LIVE = ("--model", "live", *QUICK, "--batch", 4)


def weights_of(lanner, run):
    return (lanner.folder / run / "last.safetensors").read_bytes()


@pytest.fixture
def teacher(run_of):
    """A trained quick model, with `data` beside it."""
    return run_of("quick-seg")[0].folder / "run"


def test_it_learns_boxes_and_masks_and_eval_agrees(run_of):
    lanner, report = run_of("live-seg")
    assert report["metrics"]["bbox"]["AP50"] > 0.8
    assert report["metrics"]["segm"]["AP50"] > 0.8
    assert lanner.json("eval", "run", "data")["metrics"]["segm"] == pytest.approx(report["metrics"]["segm"], abs=1e-3)


def test_it_learns_the_teachers_features_and_the_cache_changes_no_bit(lanner, teacher):
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)))
    words = ("train", "data", *LIVE, "--teacher", teacher, "--eval-every", 0)
    lanner(*words, "--steps", 25, "--out", "long")
    losses = [float(row["loss_teaching"]) for row in csv.DictReader((lanner.folder / "long/metrics.csv").open())]
    assert sum(losses[-5:]) < 0.8 * sum(losses[:5])
    assert len(list((lanner.folder / "cache").glob("features/*/*.features"))) == 4
    lanner(*words, "--steps", 2, "--out", "cached")
    bare = lanner(
        *words,
        "--steps",
        2,
        "--out",
        "bare",
        "--json",
        env={"LANNER_CACHE": "other", "LANNER_FEATURE_CACHE_LIMIT": "0"},
    )
    assert "features-not-stored" in bare.codes
    assert weights_of(lanner, "bare") == weights_of(lanner, "cached")


def test_offline_it_goes_on_without_a_teacher_and_says_so(lanner, run_of):
    write_blobs(lanner.folder / "data")
    words = ("plan", "data", "--model", "live", "--weights", run_of("live-seg")[0].folder / "run", "--json")
    offline = {"HF_HUB_OFFLINE": "1"}
    result = lanner(*words, env=offline)
    assert "no teacher" in result.diagnostic("no-dinov2-weights")["message"]
    assert result.json["recipe"]["teacher"] == "none"
    assert "download-failed" in lanner(*words, "--teacher", "dinov2", env=offline, expect=None).codes


def test_without_a_refiner_it_has_a_raw_form(lanner, run_of):
    refined = run_of("live-seg")[0]
    refusal = refined("export", "run", "--out", "raw.onnx", "--raw", "--json", expect=2)
    assert "--model live --refiner off" in refusal.diagnostic("not-supported")["help"]
    data, start = refined.folder / "data", refined.folder / "run"
    lanner(
        "train",
        data,
        "--out",
        "run",
        "--model",
        "live",
        "--weights",
        start,
        "--teacher",
        "none",
        "--refiner",
        "off",
        "--steps",
        10,
        "--lr",
        5e-4,
    )
    lanner("export", "run", "--out", "raw.onnx", "--raw")
    lanner("predict", "raw.onnx", data / "val/images", "--out", "found", "--no-pictures")
    rows = json.loads((lanner.folder / "found/predictions.json").read_text())
    assert share_found(rows, sorted((data / "val/images").iterdir())) > 0.8
    assert "not-supported" in lanner("plan", data, "--model", "live-seg", "--refiner", "off", "--json", expect=2).codes
    for option in ("--edges", "on"), ("--augment", "paste"):
        assert "frozen backbone" in lanner("plan", data, "--model", "live", *option, expect=2).stderr


def write_unlabelled(folder, data):
    """Six new pictures, three that a run must leave out, and a video that shows a validation picture at 3 seconds."""
    new = write_blobs(folder / "truth", splits=(("train", 40), ("val", 14)), size=(200, 150), outlines=True)
    photos = folder / "photos, raw"
    photos.mkdir()
    for index in range(6):
        shutil.copy(new / f"val/images/{index}.jpg", photos / f"new-{index}.jpg")
    shutil.copy(data / "train/images/0.jpg", photos / "trained.jpg")
    Image.open(data / "val/images/1.jpg").resize((300, 225)).save(photos / "judged.png")
    (photos / "broken.jpg").write_bytes((data / "train/images/1.jpg").read_bytes()[:700])
    (folder / "frames").mkdir()
    for number in range(48):
        frame = Image.new("RGB", (200, 150), "black")
        ImageDraw.Draw(frame).regular_polygon((20 + 3 * number, 30, 20), 3, fill="red")
        (Image.open(data / "val/images/2.jpg") if number == 24 else frame).save(folder / f"frames/{number}.png")
    ffmpeg = CHECKOUT / ".toolchain/build/bin/ffmpeg"
    subprocess.run(
        [ffmpeg, "-v", "error", "-r", "8", "-i", "frames/%d.png", "-c:v", "ffv1", "clip.mkv"], cwd=folder, check=True
    )
    return photos, new


def test_a_teacher_labels_unlabelled_pictures_and_the_run_resumes(lanner, teacher):
    data = teacher.parent / "data"
    photos, truth = write_unlabelled(lanner.folder, data)
    more = ("--unlabelled", photos, "--unlabelled", "clip.mkv", "--teacher", teacher, "--augment", "flip")
    words = ("train", data, *LIVE, "--size", 96, "--steps", 4, *more, "--json")
    result = lanner(*words, "--out", "run")
    assert result.diagnostic("unlabelled-unreadable")["examples"][0]["file"].endswith("broken.jpg")
    record = (lanner.folder / "run/unlabelled/labels.json").read_text()
    pictures = {one["file"].split("/")[-1]: one["objects"] for one in json.loads(record)["pictures"]}
    frames = sorted(int(name.split("-")[1]) for name in pictures if name.startswith("clip"))
    assert frames == [*range(0, 16, 2), *range(32, 48, 2)]
    stills = {name for name in pictures if not name.startswith("clip")}
    assert {f"new-{index}.jpg" for index in range(6)} >= stills
    assert len(stills) >= 4
    right = 0
    for name in stills:
        kind, box = label_of(truth / "val/images" / name.removeprefix("new-"))
        right += any(
            ("red", "green")[one["class"]] == kind and one["corners"] == pytest.approx(box, abs=15)
            for one in pictures[name]
            if not one["ignored"]
        )
    assert right >= len(stills) - 1
    assert not (lanner.folder / "run/unlabelled/teacher").exists()
    epochs = [float(row["epoch"]) for row in csv.DictReader((lanner.folder / "run/metrics.csv").open())]
    assert epochs[-1] == pytest.approx(16 / (24 + len(pictures)), rel=1e-4)

    with lanner.start(*words, "--out", "stopped") as process:
        wait_until((lanner.folder / "stopped/unlabelled/teacher/last.safetensors").exists, process)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 75
    lanner("train", data, "--out", "stopped")
    assert weights_of(lanner, "stopped") == weights_of(lanner, "run")


@pytest.mark.parametrize(
    ("words", "exit_code", "code"),
    [
        (("check", "--unlabelled", "data"), 2, "bad-data-option"),
        (("plan", *LIVE, "--unlabelled", "rtsp://me:secret@camera/1"), 2, "bad-data-option"),
        (("plan", *LIVE, "--unlabelled", "data", "--teacher", "none"), 2, "bad-value"),
        (("plan", *LIVE, "--unlabelled", "data", "--time", "30s"), 3, "time-too-short"),
        (("plan", *LIVE, "--unlabelled", "backgrond", "--teacher", "TEACHER"), 1, "no-such-data"),
        (("plan", *LIVE, "--unlabelled", "data", "--teacher", "TEACHER"), 1, "no-images"),
    ],
)
def test_unlabelled_pictures_that_cannot_be_used_are_refused(lanner, teacher, words, exit_code, code):
    write_blobs(lanner.folder / "data")
    command, *options = (teacher if word == "TEACHER" else word for word in words)
    result = lanner(command, "data", *options, "--json", expect=exit_code)
    assert code in result.codes
    assert "secret" not in result.stdout + result.stderr


def test_a_rate_is_chosen_for_saved_and_measured(lanner):
    write_blobs(lanner.folder / "data")
    words = ("train", "data", "--out", "run", "--weights", "none", "--fps", 0.1, "--steps", 2)
    assert re.search(r"it predicts [\d.]+ frames a second", lanner(*words).stdout)
    summary = json.loads((lanner.folder / "run/summary.json").read_text())
    assert (summary["recipe"]["model"], summary["recipe"]["fps"]) == ("live", 0.1)
    assert summary["frames_per_second"] > 0.1
    # A run that goes on is not timed again, so no machine is too slow for it.
    recipe = lanner.folder / "run/recipe.yaml"
    recipe.write_text(recipe.read_text().replace("fps: 0.1", "fps: 90000.0"))
    assert lanner.json("train", "data", "--out", "run")["status"] == "finished"


def test_a_rate_that_nothing_reaches_is_refused_with_the_best(lanner):
    write_blobs(lanner.folder / "data")
    refusal = lanner("train", "data", "--out", "run", "--weights", "none", "--fps", 90000, "--json", expect=3)
    cause = refusal.diagnostic("rate-too-high")
    best = float(
        re.search(r"the fastest is live at size \d+, with about ([\d,.]+)", cause["message"])[1].replace(",", "")
    )
    assert 0 < float(re.search(r"--fps ([\d.]+)", cause["help"])[1]) < best
    assert not (lanner.folder / "run/recipe.yaml").exists()
