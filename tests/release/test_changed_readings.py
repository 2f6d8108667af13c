"""A release's runs on data that today's build reads in another way."""

import json
import shutil

import numpy as np
import pytest
from made_data import picture, put, scenes, write_labelme, write_voc
from PIL import Image
from releases import TODAY
from safetensors import safe_open
from test_check_frames import cvat_task, cvat_track, write_cvat_video, write_mot
from test_check_joined import photo, place
from test_check_tools import short_record
from tool_exports import studio_box

FIRST = pytest.mark.parametrize("release", ["e8049d3"], indirect=True)
RECIPE = ("--weights", "none", "--size", 64, "--batch", 2, "--steps", 2)


def codes_of(report):
    return {diagnostic["code"]: diagnostic for diagnostic in report["diagnostics"]}


def assert_keeps_its_split(release, folder):
    """Gives today's report."""
    release(folder, "train", "data", "--out", "run", *RECIPE)
    before = json.loads((folder / "run/dataset.json").read_text())["splits"]
    report = TODAY(folder, "train", "data", "--out", "run", "--steps", 4, "--extend")
    assert (report["steps"], json.loads((folder / "run/dataset.json").read_text())["splits"]) == (4, before)
    return report


@FIRST
def test_a_run_keeps_a_split_that_divides_near_duplicates(release, tmp_path):
    for seed in range(10):
        for shift in range(3):
            place(tmp_path / "data", f"{seed}-{shift}", *photo(seed, shift))
    assert_keeps_its_split(release, tmp_path)


@FIRST
def test_a_run_keeps_its_split_against_lists_that_were_not_read(release, tmp_path):
    lists = write_voc(tmp_path / "data", scenes()) / "ImageSets/Main"
    for split in "train", "val":
        (lists / f"{split}.txt").rename(lists / f"cat_{split}.txt")
    assert_keeps_its_split(release, tmp_path)


@FIRST
def test_a_run_whose_labels_read_differently_is_told_so_and_lends_its_weights(release, tmp_path):
    """Its rectangles were masks, or its boxes were not turned."""
    write_labelme(tmp_path / "rectangles", scenes())
    for file in write_voc(tmp_path / "turned", scenes()).rglob("*.xml"):
        put(file, file.read_text().replace("</object>", "<rotation>30</rotation></object>"))
    for data in "rectangles", "turned":
        run = f"{data}-run"
        release(tmp_path, "train", data, "--out", run, *RECIPE)
        report = TODAY(tmp_path, "train", data, "--out", run, "--steps", 4, "--extend", expect=1)
        problem = codes_of(report)["dataset-changed"]
        assert "reads them differently" in problem["message"]
        remedy = problem["help"].rsplit(" with ", 1)[1].split()
        assert remedy[:2] == ["--weights", run]
        assert TODAY(tmp_path, "train", data, "--out", f"{data}-new", *RECIPE, *remedy)["status"] == "finished"


def with_leaks_duplicates_and_bare_pictures(root):
    made = scenes()
    made[1].objects *= 2
    made[-1].objects *= 2
    write_labelme(root, made)
    for file in root.rglob("*.json"):
        document = json.loads(file.read_text())
        for shape in document["shapes"]:
            (x1, y1), (x2, y2) = shape["points"]
            shape |= {"shape_type": "polygon", "points": [[x1, y1], [x2, y1], [x1, y2]]}
        put(file, document)
    shutil.copy(root / "val/val0.jpg", root / "train/train0.jpg")
    for split in "train", "val":
        picture(root / split / "bare.jpg")


def with_stuck_pixels(root):
    for index in range(6):
        values = np.random.default_rng(index).integers(7600, 7700, (64, 96)).astype(np.uint16)
        values[0, :2] = 3, 60000
        Image.fromarray(values).save(put(root / f"{index}.txt", "0 0.5 0.5 0.3 0.3").with_suffix(".png"))


def with_occluded_objects(root):
    write_mot(root, range(6), [(frame, 10 * seen, seen) for frame in range(1, 6) for seen in (0, 1)], True)


def with_frames_from_one(root):
    write_cvat_video(root, [f"frame_{frame:06}" for frame in range(1, 7)], cvat_task(6), cvat_track(range(1, 6)))


def with_two_annotations(root):
    records = [short_record(task, n, studio_box("cat", n, n, 30, 30)) for task in "abcd" for n in (2, 1)]
    put(root / "min.json", [*records, short_record("e", None)])
    for task in "abcde":
        picture(root / f"{task}.jpg")


@pytest.mark.parametrize(
    ("release", "write"),
    [
        *[("e8049d3", write) for write in (with_leaks_duplicates_and_bare_pictures, with_stuck_pixels)],
        *[("9ee7173", write) for write in (with_leaks_duplicates_and_bare_pictures, with_stuck_pixels)],
        *[("9ee7173", write) for write in (with_occluded_objects, with_frames_from_one, with_two_annotations)],
    ],
    indirect=["release"],
)
def test_a_run_is_read_by_its_own_edition(release, tmp_path, write):
    def data_of(run):
        with safe_open(tmp_path / run / "last.safetensors", "np") as weights:
            pixel_range = json.loads(weights.metadata()["lanner_model"])["pixel_range"]
        return json.loads((tmp_path / run / "dataset.json").read_text())["splits"], pixel_range

    write(tmp_path / "data")
    first = release(tmp_path, "train", "data", "--out", "run", *RECIPE)
    before = data_of("run")
    for steps in 3, 4:
        report = TODAY(tmp_path, "train", "data", "--out", "run", "--steps", steps, "--extend")
        assert (report["steps"], data_of("run"), "run-keeps-rules" in codes_of(report)) == (steps, before, True)
    for data in "data", shutil.copytree(tmp_path / "data", tmp_path / "copy"):
        judged = TODAY(tmp_path, "eval", "run", data)
        assert judged["images"] == len(before[0]["val"])
        assert judged["details"]["bbox"]["objects"] == first["details"]["bbox"]["objects"]
    TODAY(tmp_path, "train", "data", "--out", "new", *RECIPE)
    assert data_of("new") != before
