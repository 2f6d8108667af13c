"""The budget is kept, or the run is refused with options that fit."""

import os
import re

from blobs import write_blobs

MIB = 2**20


def peak_of(lanner, *words):
    """The kernel's own figure, over the supervisor and the trainer."""
    with (lanner.folder / "log").open("w") as log, lanner.start(*words, stdout=log, stderr=log) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (lanner.folder / "log").read_text()
    return usage.ru_maxrss * 1024


def test_sixteen_workers_on_large_photos_stay_within_the_budget(lanner):
    data = write_blobs(lanner.folder / "data", size=(5400, 3600))
    words = ("train", data, "--out", "run", "--weights", "none", "--steps", 3, "--workers", 16, "--memory", "640MiB")
    peak = peak_of(lanner, *words)
    assert peak <= 640 * MIB
    report = lanner.json(*words)
    assert report["plan"]["micro_batch"] < report["recipe"]["batch"]
    assert report["recoveries"] == []
    assert abs(report["memory"]["peak_bytes"] / report["memory"]["planned_bytes"] - 1) < 0.15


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
