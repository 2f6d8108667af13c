"""What a run does where its time or its cache is short. Its time is its work, by the work clock."""

import json
from pathlib import Path

import pytest
from blobs import QUICK, write_blobs
from programs import work_clock
from safetensors import safe_open

SMALL = ("--model", "quick", *QUICK)


@pytest.fixture(autouse=True)
def on_a_slow_clock(lanner):
    lanner.env |= work_clock(1e-4)


def test_a_time_that_cannot_be_kept_is_refused_before_anything_is_written(lanner):
    write_blobs(lanner.folder / "data")
    for command in ("plan",), ("train", "--out", "run"):
        refusal = lanner(*command, "data", *SMALL, "--time", "0.1s", "--json", expect=3)
        assert "give --time" in refusal.diagnostic("time-too-short")["help"]
    assert not (lanner.folder / "run/recipe.yaml").exists()


def test_a_short_run_trains_on_some_and_judges_some_and_says_so(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 200), ("val", 200)))
    words = ("train", "data", "--out", "run", *SMALL)
    result = lanner.in_least_time(*words)
    assert "images-not-used" in result.codes
    judged = result.diagnostic("judged-in-part")["count"]
    assert 20 <= judged < 100
    details = json.loads((lanner.folder / "run/summary.json").read_text())["details"]["bbox"]
    assert sum(one["objects"] for one in details["classes"]) == judged
    assert all(one["objects"] > 0 for one in details["classes"])
    longer = lanner(*words, "--steps", result.json["steps"] + 1, "--extend", "--json")
    assert longer.diagnostic("judged-in-part")["count"] == judged
    assert " left" in longer.stderr.partition("\ntime ")[2].partition("\n")[0]


def test_with_no_room_for_features_a_timed_run_uses_every_image(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 40), ("val", 2)))
    result = lanner.in_least_time("train", "data", "--out", "run", *SMALL, env={"LANNER_FEATURE_CACHE_LIMIT": "0"})
    assert "features-not-stored" in result.codes
    assert "images-not-used" not in result.codes


@pytest.mark.parametrize(
    ("images", "more"), [(4, ()), (4, ("--fps", 1)), (20, ())], ids=["if as good", "for a rate", "in a short run"]
)
def test_a_timed_run_predicts_in_8_bits_as_it_was_judged(lanner, run_of, images, more):
    flags = Path("/proc/cpuinfo").read_text().split()
    if ("avx512_vnni" if "avx512f" in flags else "avx2") not in flags:
        pytest.skip("this processor has no fast products of bytes")
    lanner.env |= work_clock(2e-5)
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", images)), size=(200, 150), outlines=True)
    words = ("--weights", run_of("quick-seg")[0].folder / "run", "--lr", 1e-5, "--views", 1, *more)
    report = lanner.in_least_time("train", "data", "--out", "run", *words, time="20s").json
    with safe_open(lanner.folder / "run/best.safetensors", "numpy") as weights:
        in_8_bits = json.loads(weights.metadata()["lanner_model"]).get("in_8_bits", False)
    usual, exact = (
        lanner.json("eval", "run", *own, "--save-results", name)
        for name, own in (("usual.json", ()), ("exact.json", ("--precision", "fp32")))
    )
    assert (usual["metrics"], usual["reported"]) == (report["metrics"], report["reported"])
    assert ((lanner.folder / "usual.json").read_text() != (lanner.folder / "exact.json").read_text()) == in_8_bits
    if more or images > 10:
        assert in_8_bits
    else:
        assert usual["metrics"]["segm"]["AP"] > exact["metrics"]["segm"]["AP"] - 0.005
