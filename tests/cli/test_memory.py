"""The budget is kept, or the run is refused with options that fit."""

import random
import re
import shutil
import subprocess
import sys

import pytest
from blobs import QUICK, write_blobs
from draws import MIB, MOST_TO_SPARE, draw, hold
from PIL import Image

pytestmark = pytest.mark.every_core


def peak_of(lanner, *words):
    """The kernel's own figure. A child's peak starts at its parent's, so a small process stands in between."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, lanner.path, *map(str, words)]
    return int(subprocess.check_output(command, cwd=lanner.folder, env=lanner.env)) * 1024


def test_sixteen_workers_on_large_photos_stay_within_the_budget(lanner):
    data = write_blobs(lanner.folder / "data", size=(5400, 3600))
    words = ("train", data, "--out", "run", "--weights", "none", "--steps", 3, "--workers", 16, "--memory", "640MiB")
    peak = peak_of(lanner, *words)
    assert peak <= 640 * MIB
    report = lanner.json(*words)
    assert report["plan"]["micro_batch"] < report["recipe"]["batch"]
    assert report["recoveries"] == []
    assert abs(report["memory"]["peak_bytes"] / report["memory"]["planned_bytes"] - 1) < 0.15


def test_planning_does_not_fill_a_budget_that_lies_between_two_plans(lanner):
    data = write_blobs(lanner.folder / "data")
    words = ("--weights", "none", "--size", 640, "--steps", 1, "--batch", 4, "--memory", "900MiB")
    report = lanner.json("train", data, "--out", "run", *words)
    assert report["plan"]["micro_batch"] == 2
    assert report["memory"]["peak_bytes"] <= 1.15 * report["memory"]["planned_bytes"] < 900 * MIB


def test_what_does_not_fit_is_refused_with_options_that_do(lanner):
    data = write_blobs(lanner.folder / "data")
    words = (data, "--weights", "none", "--size", 1024, "--steps", 1, "--batch", 1, "--memory", "600MiB", "--json")
    refusal = lanner("train", *words, "--out", "run", expect=3).diagnostic("not-enough-memory")
    assert re.search(r"needs \d+ MiB .* budget is 600 MiB", refusal["message"])
    assert not (lanner.folder / "run" / "recipe.yaml").exists()
    options = refusal["help"].partition(": ")[2].split("; ")
    assert [option.split()[0] for option in options] == ["--memory", "--size"]
    for option in options:
        memory = lanner("plan", *words, *option.split()).json["memory"]
        assert memory["planned_bytes"] <= memory["budget_bytes"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_what_plan_accepts_train_finishes_under_its_figure(lanner, monkeypatch, seed):
    monkeypatch.setenv("LANNER_CACHE", lanner.env["LANNER_CACHE"])
    assert hold(draw(seed, lanner.folder / "data", small=True), lanner.folder / "run").startswith("peak")


@pytest.mark.parametrize(
    ("seed", "budget", "traits"),
    [
        (283, 560, "solov2-lite.*800 objects"),
        (142, 1255, "live-seg.*2000 classes"),
        (288, 3237, "rf-detr-nano.*--micro-batch 4 --kernels reference"),
    ],
)
def test_what_grows_outside_the_pool_stays_within_the_budget(lanner, seed, budget, traits):
    one = draw(seed, lanner.folder / "data")
    assert re.search(traits, one.description)
    assert peak_of(lanner, "plan", one.data, *one.options, "--memory", f"{budget}MiB") <= (budget - 4) * MIB


def test_a_rehearsal_that_fails_takes_nothing_from_the_next(lanner):
    """The budgets lie between the plans, where rehearsals run out of memory in the backward pass."""
    words = (
        write_blobs(lanner.folder / "data"),
        "--weights",
        "none",
        "--size",
        704,
        "--batch",
        1,
        "--eval-every",
        0,
        "--augment",
        "color",
    )
    fastest = lanner.json("plan", *words)["memory"]["planned_bytes"] // MIB
    refusal = lanner("plan", *words, "--memory", "200MiB", "--json", expect=3).diagnostic("not-enough-memory")
    least = int(re.search(r"needs (\d+) MiB", refusal["message"])[1])
    assert least < fastest - 12
    for budget in least, (least + fastest) // 2:
        lanner("plan", *words, "--memory", f"{budget}MiB")
    lanner("plan", *words, "--memory", f"{least - MOST_TO_SPARE - 1}MiB", expect=3)


def test_the_plan_allows_for_the_masks_of_a_wide_picture(lanner):
    """A crowded picture gives every other one many rows, and an early model fills them with ragged masks."""
    data = write_blobs(lanner.folder / "data", splits=(("train", 2), ("val", 2)), outlines=True)
    corners = [(0.03 * (n % 30), 0.03 * (n // 30)) for n in range(900)]
    (data / "val/labels/0.txt").write_text("".join(f"0 {x} {y} {x + 0.1} {y} {x} {y + 0.1}\n" for x, y in corners))
    Image.frombytes("L", (8, 6), random.Random(0).randbytes(48)).resize((11000, 8000)).save(data / "val/images/1.jpg")
    words = (data, "--model", "mask-rcnn-lite", "--weights", "none", "--size", 96, "--batch", 1, "--steps", 1)
    refusal = lanner("plan", *words, "--memory", "330MiB", "--json", expect=3).diagnostic("not-enough-memory")
    least = int(re.search(r"needs (\d+) MiB", refusal["message"])[1])
    lanner("plan", *words, "--eval-every", 0, "--memory", f"{least - 100}MiB")
    assert peak_of(lanner, "train", *words, "--out", "run", "--memory", f"{least}MiB") <= least * MIB


def test_the_plan_allows_for_every_detection_of_an_evaluation(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2000)), size=(32, 32))
    for index in range(4):  # so that none is a near copy of a validation image
        Image.frombytes("L", (32, 32), random.Random(index).randbytes(1024)).save(data / f"train/images/{index}.jpg")
    words = ("plan", data, "--model", "yolov6-n", *QUICK)
    with_it, without = (lanner.json(*words, *more)["memory"]["planned_bytes"] for more in ((), ("--eval-every", 0)))
    step = (16 + 4) * MIB  # in which resident code and the rest are counted, and by which two processes may differ
    assert 28 * 2000 * 300 < with_it - without < 60 * 2000 * 300 + step


def test_the_most_classes_can_be_stored(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 2), ("val", 1)))
    names = ", ".join(f"kind number {number}" for number in range(100_000))
    (data / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: [{names}]\n")
    words = ("--model", "yolov6-n", *QUICK, "--size", 32, "--steps", 1, "--optimizer", "sgd", "--average", "off")
    report = lanner.json("train", data, "--out", "run", *words)
    assert len(report["details"]["bbox"]["classes"]) == 100_000
    assert report["memory"]["peak_bytes"] <= report["memory"]["planned_bytes"]


def test_a_picture_too_large_for_the_budget_is_named_and_the_others_are_done(lanner, run_of):
    folder = run_of("yolov6-n")[0].folder
    photos = shutil.copytree(folder / "data/val/images", lanner.folder / "photos")
    Image.new("RGB", (8000, 8000)).save(photos / "2-large.png", compress_level=1)
    for more in (), ("--tile", 4000):
        words = ("predict", folder / "run", "photos", "--out", "found", "--memory", "300MiB", *more, "--json")
        result = lanner(*words, expect=1)
        assert result.codes == ["image-too-large"]
        assert "2-large.png" in result.diagnostic("image-too-large")["message"]
        assert len(list((lanner.folder / "found").glob("*.jpg"))) == 6
        shutil.rmtree(lanner.folder / "found")


def test_a_run_fits_the_disk_that_it_asks_for(lanner):
    write_blobs(lanner.folder / "data")
    (lanner.folder / "disk").mkdir()

    def on_a_disk_of(size):
        script = f'mount -t tmpfs -o size={size} none disk && exec "$@"'
        words = ("--model", "yolov6-n", *QUICK, "--steps", 5, "--checkpoint-every", 1, "--eval-every", 1, "--json")
        command = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            script,
            "sh",
            lanner.path,
            "train",
            "data",
            "--out",
            "disk/run",
            *words,
        ]
        return subprocess.run([*map(str, command)], cwd=lanner.folder, env=lanner.env, capture_output=True, text=True)

    refused = on_a_disk_of("1m")
    if not refused.stdout:
        pytest.skip("this machine lets no test mount a small disk of its own")
    asked = int(re.search(r"needs (\d+) MiB of disk", refused.stderr)[1])
    done = on_a_disk_of(f"{asked + 1}m")
    assert done.returncode == 0, done.stderr
    assert "report-not-written" not in done.stderr
