"""YOLO rows and names that fit two readings."""

import numpy as np
import pytest
from few_scenes import FEW, edit_all, excerpts
from made_data import (
    check,
    expected,
    outline,
    put,
    read,
    scenes,
    write_yolo,
)


def write_rows(root, tail):
    """`tail(x, y, w, h)` gives what follows each box."""

    def longer(text):
        rows = [[float(value) for value in line.split()] for line in text.splitlines()]
        return "".join(" ".join(f"{value:g}" for value in [*row, *tail(*row[1:])]) + "\n" for row in rows)

    edit_all(write_yolo(root, scenes()), "*.txt", longer)
    return root


@pytest.mark.parametrize(
    ("tail", "masks"),
    [
        (lambda x, y, w, h: outline(x - w / 2, y - h / 2, x + w / 2, y + h / 2), True),
        (lambda x, y, w, h: [x, y - h / 4, 2], False),
        (lambda x, y, w, h: [x, y - h / 4, 2, 0, 0, 0], False),
    ],
    ids=["outline", "one keypoint", "two keypoints"],
)
def test_what_follows_a_box_is_read_where_the_values_decide(lanner, tmp_path, tail, masks):
    found = read(lanner, write_rows(tmp_path / "data", tail))
    assert (found.objects, found.result.codes[0]) == (expected(scenes()), "undeclared-rows")
    assert {item.get("num_keypoints") for item in found.annotations} == {None if masks else 1}
    assert {bool(item["segmentation"]) for item in found.annotations} == {masks}


def test_boxes_that_run_together_on_one_line(lanner, tmp_path):
    edit_all(write_yolo(tmp_path / "data", scenes()), "*.txt", lambda text: text.replace("\n", " "))
    assert read(lanner, "data").objects == expected(scenes())


@pytest.mark.parametrize("score", [[], [0.9]])
def test_keypoints_that_could_be_an_outline_are_refused_until_the_settings_say(lanner, tmp_path, score):
    root = write_rows(
        tmp_path / "data", lambda x, y, w, h: [x - w / 4, y - h / 4, *score, x + w / 4, y + h / 4, *score]
    )
    assert "an outline, or a box and keypoints" in excerpts(check(lanner, root, expect=1), "two-readings")[0]
    settings = (root / "data.yaml").read_text()
    assert read(lanner, put(root / "data.yaml", settings + f"kpt_shape: [2, {2 + len(score)}]")).objects == expected(
        scenes()
    )
    assert all(
        item["segmentation"] for item in read(lanner, put(root / "data.yaml", settings + "task: segment")).annotations
    )


@pytest.mark.parametrize("corners", [3, 4, 7, 20])
def test_outlines_of_one_length_are_not_doubted(lanner, tmp_path, corners):
    rng = np.random.default_rng(corners)

    def row():
        angles = rng.uniform(0, 7) + (np.arange(corners) + rng.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
        points = rng.uniform(0.4, 0.8, 2) + rng.uniform(0.05, 0.15, 2) * np.stack([np.cos(angles), np.sin(angles)], 1)
        return f"0 {' '.join(map(str, points.ravel()))}\n"

    edit_all(write_yolo(tmp_path / "data", scenes()), "*.txt", lambda _: row() + row())
    assert check(lanner, "data").codes == ["unused-class"]


def test_corners_taken_for_centres_are_refused_with_every_reading_that_fits(lanner, tmp_path):
    edit_all(write_yolo(tmp_path / "data", scenes()), "*.txt", lambda _: "0 0.05 0.1 0.6 0.8\n")
    assert (
        "--box-format xyxy or --box-format xywh"
        in check(lanner, "data", expect=1).diagnostic("wrong-box-format")["help"]
    )


@pytest.mark.parametrize(
    ("file", "text"), [("labels/val/classes.txt", "dog\ncat\n"), ("labels/val/data.yaml", "names: [cat, fox]")]
)
def test_a_folder_whose_own_names_differ_from_the_settings_is_refused(lanner, tmp_path, file, text):
    root = write_yolo(tmp_path / "data", scenes())
    put(root / "labels/train/classes.txt", "Cat\ndog\nbird\n")
    put(root / file, text)
    assert [example["file"] for example in check(lanner, root, expect=1).diagnostic("two-name-lists")["examples"]] == [
        f"data/{file}"
    ]


def test_folders_outside_the_settings_own_are_compared_too(lanner, tmp_path):
    write_yolo(tmp_path / "day1", FEW)
    write_yolo(tmp_path / "day2", scenes(names=["ant", "cat"]))
    settings = put(tmp_path / "all/data.yaml", "train: [../day1/images/train, ../day2/images/train]\nnames: [cat, dog]")
    assert check(lanner, settings, expect=1).diagnostic("two-name-lists")["examples"][0]["file"] == "day2/data.yaml"


def test_names_that_are_not_indented_and_pictures_listed_in_the_settings(lanner, tmp_path):
    listed = "".join(f"- images/train/{scene.stem}.jpg\n" for scene in scenes()[:20])
    root = write_yolo(tmp_path / "data", scenes())
    found = read(lanner, put(root / "data.yaml", f"train:\n{listed}val: images/valid\nnames:\n0: cat\n1: dog\n"))
    assert (found.objects, found.result.codes) == (expected(scenes()), ["unindented-names", "resolved-path"])
