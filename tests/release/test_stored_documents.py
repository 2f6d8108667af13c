"""Audits, decisions, rankings and stream lines, which the first release did not have."""

import json
import shutil

import pytest
from blobs import write_blobs
from programs import work_clock
from releases import BUDGET, MODELS, TODAY, keys_of, runs_of, stored_by
from test_predict import write_video

pytestmark = pytest.mark.parametrize("release", list(MODELS)[1:], indirect=True)

AUDIT = "audit", "data", "--weights", "none", "--size", 64, "--time", "20s", "--out"


def read(file):
    return json.loads(file.read_text())


def labels_in(folder):
    """Each picture's rows."""
    return {
        file.name: [[round(float(word), 3) for word in row.split()] for row in file.read_text().splitlines()]
        for file in folder.glob("**/labels/**/*.txt")
        if file.stat().st_size > 0
    }


@pytest.fixture
def audited(release, tmp_path):
    """Has `audit`, the `decisions.json` that its page would save, and the labels as the release `mended` them."""

    def write(folder):
        labels = write_blobs(folder / "data", splits=(("train", 60),)) / "train/labels"
        (labels / "4.txt").write_text("1" + (labels / "4.txt").read_text()[1:])
        (labels / "9.txt").write_text("")
        report = release(folder, *AUDIT, "audit", env=work_clock())
        decisions = read(folder / "audit/audit.json")
        for place, suspect in enumerate(decisions["suspects"]):
            suspect["accepted"] = place < 2
        (folder / "decisions.json").write_text(json.dumps(decisions))
        release(folder, "convert", "data", "--apply", "decisions.json", "--to", "yolo", "--out", "mended")
        return report

    original, report = stored_by(release, "audit", write)
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return report


@pytest.mark.parametrize(("file", "result"), [("decisions.json", "mended"), ("audit/audit.json", "data")])
def test_decisions_make_the_same_corrections_and_an_audit_alone_none(audited, tmp_path, file, result):
    TODAY(tmp_path, "convert", "data", "--apply", file, "--to", "yolo", "--out", "again")
    mended, before = labels_in(tmp_path / "mended"), labels_in(tmp_path / "data")
    assert {name for name in before | mended if mended.get(name) != before.get(name)} == {"4.txt", "9.txt"}
    assert labels_in(tmp_path / "again") == labels_in(tmp_path / result)


def test_an_audit_has_the_same_keys_and_finds_the_same_faults(audited, tmp_path):
    assert keys_of(audited) <= keys_of(TODAY(tmp_path, *AUDIT, "again", env=work_clock()))
    today, released = (read(tmp_path / out / "audit.json") for out in ("again", "audit"))
    assert keys_of(released) <= keys_of(today)
    ours, theirs = ({(one["image"], one["kind"]) for one in audit["suspects"][:2]} for audit in (today, released))
    assert ours == theirs


def test_rankings_and_stream_lines_keep_their_form(release, tmp_path):
    original = runs_of(release, "yolov6-n")[0]
    photos = original / "data/train/images"
    write_video(photos, tmp_path / "clip.mkv", "-frames", "6")
    for name, build, more in ("old", release, ()), ("new", TODAY, ("--row-per-class",)):
        options = ("--threshold", 0.05, "--no-pictures", *BUDGET, *more, "--out")
        build(tmp_path, "predict", original / "whole", photos, "--labels", "coco", *options, f"{name}-drafts")
        with (tmp_path / "clip.mkv").open("rb") as clip:
            build(tmp_path, "predict", original / "whole", "-", "--every", 1, "--track", *options, name, stdin=clip)

    released, today = (read(tmp_path / f"{name}-drafts/to-label.json") for name in ("old", "new"))
    assert keys_of(released) <= keys_of(today)
    assert today["format_version"] == released["format_version"]
    assert {one["file"] for one in today["to_label"]} == {one["file"] for one in released["to_label"]} != set()
    assert (
        TODAY(tmp_path, "check", "old-drafts/labelled")["splits"]
        == release(tmp_path, "check", "old-drafts/labelled")["splits"]
    )

    released, today = (
        [json.loads(line) for line in (tmp_path / name / "predictions.jsonl").read_text().splitlines()]
        for name in ("old", "new")
    )
    assert "[].objects[].bbox[]" in keys_of(released) <= keys_of(today)
    assert [(line["format_version"], line["frame"]) for line in today] == [
        (line["format_version"], line["frame"]) for line in released
    ]
