"""An audit's decisions go to the pictures that were audited, whatever those are called now."""

import hashlib
import json
import shutil

import pytest
from blobs import write_blobs
from test_audit import objects_in, suspect

NEW = [1, 2, 30, 20]
APPLY = ("--apply", "decisions.json")


@pytest.fixture
def data(lanner):
    return write_blobs(lanner.folder / "data", splits=(("train", 4),))


def decide(lanner, version, audited):
    """That 0.jpg in this folder lacks an object."""
    picture = audited / "train/images/0.jpg"
    one = suspect("missing", 0, NEW, "green") | {"file": str(picture), "image": "train/images/0.jpg"}
    if version > 1:
        one["content"] = hashlib.sha256(picture.read_bytes()).hexdigest()[:16]
    (lanner.folder / "decisions.json").write_text(json.dumps({"format_version": version, "suspects": [one]}))


def corrected(lanner):
    return [image for image, objects in objects_in(lanner, *APPLY).items() if ("green", NEW) in objects]


@pytest.mark.parametrize("version", [1, 2])
def test_a_decision_follows_its_picture_and_never_goes_to_a_namesake(lanner, data, version):
    decide(lanner, version, data if version > 1 else shutil.copytree(data, lanner.folder / "audited"))
    images = data / "train/images"
    for old, new in ("0", "spare"), ("2", "0"), ("spare", "2"):
        (images / f"{old}.jpg").rename(images / f"{new}.jpg")
    assert corrected(lanner) == [2]
    (images / "2.jpg").unlink()
    (data / "train/labels/2.txt").unlink()
    refusal = lanner("convert", "data", "--to", "coco", "--out", "never", *APPLY, "--json", expect=1)
    assert "another picture" in refusal.diagnostic("bad-decisions")["examples"][0]["excerpt"]


def test_decisions_of_the_first_version_apply_to_data_that_has_moved(lanner, data):
    decide(lanner, 1, lanner.folder / "gone")
    assert corrected(lanner) == [0]
    assert "applied-by-name" in lanner("convert", "data", "--to", "coco", "--out", "again", *APPLY, "--json").codes
