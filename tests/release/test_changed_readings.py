"""A release's runs on data that today's build reads in another way."""

import json

import pytest
from made_data import put, scenes, write_labelme, write_voc
from releases import TODAY
from test_check_joined import photo, place

pytestmark = pytest.mark.parametrize("release", ["e8049d3"], indirect=True)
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


def test_a_run_keeps_a_split_that_divides_near_duplicates(release, tmp_path):
    for seed in range(10):
        for shift in range(3):
            place(tmp_path / "data", f"{seed}-{shift}", *photo(seed, shift))
    assert_keeps_its_split(release, tmp_path)


def test_a_run_keeps_its_split_against_lists_that_were_not_read(release, tmp_path):
    lists = write_voc(tmp_path / "data", scenes()) / "ImageSets/Main"
    for split in "train", "val":
        (lists / f"{split}.txt").rename(lists / f"cat_{split}.txt")
    assert_keeps_its_split(release, tmp_path)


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
