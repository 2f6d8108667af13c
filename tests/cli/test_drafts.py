"""What `predict` drafts and reports: the next batch, and classes with any name."""

import json
import subprocess

import pytest
from blobs import QUICK, write_blobs
from programs import CHECKOUT

FFMPEG = CHECKOUT / ".toolchain" / "build" / "bin" / "ffmpeg"


@pytest.fixture(scope="module")
def user(program_in):
    lanner = program_in()
    write_blobs(lanner.folder / "data")
    names = ("--class-map", r"red=bolt\, rusty,green=bolt")
    lanner("train", "data", "--out", "run", "--model", "yolov6-n", *QUICK, "--steps", 8, "--threads", 1, *names)
    subprocess.run([FFMPEG, "-v", "error", "-i", "data/train/images/%d.jpg", "film.mp4"], cwd=lanner.folder, check=True)
    return lanner


def rows_of(user, *options, source="data/train/images", out="found"):
    user("predict", "run", source, "--out", out, "--no-pictures", "--max-detections", 500, *options)
    return json.loads((user.folder / out / "predictions.json").read_text())


@pytest.mark.parametrize("source", ["data/train/images", "film.mp4"])
def test_only_the_top_of_the_ranking_is_drafted(user, source, tmp_path):
    best = max(row["score"] for row in rows_of(user, "--threshold", 0))
    rows_of(user, "--threshold", best, "--labels", "labelme", "--top", 3, source=source, out=tmp_path)
    ranking = json.loads((tmp_path / "to-label.json").read_text())["to_label"]
    names = [f"film-{one['frame']:06}.jpg" if "frame" in one else one["file"].rpartition("/")[2] for one in ranking]
    assert len(names) == 8
    assert names != sorted(names)
    assert {file.name for file in (tmp_path / "labelled").glob("*.jpg")} == set(names[:3])


def test_a_batch_needs_a_format(user):
    assert "--labels" in user("predict", "run", "data", "--out", "never", "--top", 3, expect=2).stderr


@pytest.mark.parametrize(
    ("only", "classes"),
    [
        ("bolt, rusty", {"bolt, rusty"}),
        (r"bolt\, rusty", {"bolt, rusty"}),
        ("bolt", {"bolt"}),
        ("bolt,bolt, rusty", {"bolt", "bolt, rusty"}),
    ],
)
def test_only_names_a_class_with_a_comma(user, only, classes):
    assert {row["class"] for row in rows_of(user, "--threshold", 0, "--row-per-class", "--only", only)} == classes


@pytest.mark.parametrize("scores", ["bolt, rusty=0,bolt=1", r"bolt=1,bolt\, rusty=0"])
def test_a_threshold_names_a_class_with_a_comma(user, scores):
    assert {row["class"] for row in rows_of(user, "--threshold", scores, "--row-per-class")} == {"bolt, rusty"}


def test_a_video_has_frames(user):
    for sources, words, unit in (
        (["film.mp4"], "8 frames", "a frame"),
        (["data/val/images/0.jpg"], "1 image", "an image"),
        (["film.mp4", "data/val/images/0.jpg"], "1 image and 8 frames", "an image"),
    ):
        said = user("predict", "run", *sources, "--out", "counted", "--no-pictures").stdout
        assert (f" in {words}, at" in said, f" ms {unit}\n" in said) == (True, True)
