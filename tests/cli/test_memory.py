"""The budget is kept, or the run is refused with options that fit."""

import re
import subprocess
import sys

from blobs import write_blobs

MIB = 2**20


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
