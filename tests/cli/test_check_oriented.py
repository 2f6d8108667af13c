"""Oriented boxes are read with each tool's pivot and direction, and written so that they read back the same."""

import numpy as np
import pytest
from blobs import write_blobs
from few_scenes import edit_all
from made_data import SIZE, Scene, check, picture, put, read, scenes, shape, write_coco, write_yolo
from obb_exports import (
    OBB_EXPORTS,
    Turned,
    turned_scenes,
    write_cvat_obb,
    write_labelme_obb,
    write_rolabelimg,
    write_yolo_obb,
)
from tool_exports import write_labelme_shapes

MADE = turned_scenes()


def assert_has_boxes(found, made, tolerance=0.02):
    for scene in made:
        items = [item for item in found.annotations if item["file"].stem == scene.stem]
        for item, box in zip(items, scene.objects, strict=True):
            *_, width, height, degrees = item["obb"]
            assert (item["name"], width >= height, -90 <= degrees < 90) == (box.name, True, True)
            gaps = np.linalg.norm(Turned("", *item["obb"]).corners[:, None] - box.corners, axis=2)
            assert gaps.min(0).max() < tolerance
            low, high = np.clip([box.corners.min(0), box.corners.max(0)], 0, SIZE)
            assert item["bbox"] == pytest.approx([*low, *(high - low)], abs=2 * tolerance)
            assert item["area"] == pytest.approx(box.width * box.height, 0.01)


@pytest.mark.parametrize("name", OBB_EXPORTS)
def test_each_tools_boxes_are_read(lanner, tmp_path, name):
    found = read(lanner, OBB_EXPORTS[name](tmp_path / "data", MADE))
    assert (found.result.json["task"], found.result.codes) == ("oriented", ["corner-rows"] * (name == "yolo"))
    counted = found.result.json["details"]["splits"]["train"]
    assert (counted["oriented_boxes"], counted["masks"]) == (40, 0)
    assert_has_boxes(found, MADE)


@pytest.mark.parametrize("to", ["coco", "yolo", "voc", "labelme", "cvat", "label-studio"])
@pytest.mark.parametrize("seed", [1, 2])
def test_boxes_read_back_the_same(lanner, tmp_path, to, seed):
    made = turned_scenes(seed)
    assert (
        lanner("convert", write_rolabelimg(tmp_path / "data", made), "--to", to, "--out", "copy", "--json").codes == []
    )
    found = read(lanner, "copy")
    notes = ["moved-image"] if to == "label-studio" else []  # whose tasks have addresses, and no paths
    assert (found.result.json["details"]["splits"]["train"]["masks"], found.result.codes) == (0, notes)
    assert_has_boxes(found, made, 0.03)


def test_oriented_boxes_give_masks_which_give_them_back(lanner, tmp_path):
    made = [scene for scene in MADE if all((box.corners == box.corners.clip(0, SIZE)).all() for box in scene.objects)]
    masks = read(lanner, write_cvat_obb(tmp_path / "data", made), "--task", "masks")
    assert all("obb" not in item and len(item["segmentation"][0]) == 8 for item in masks.annotations)
    assert check(lanner, masks.folder).json["task"] == "masks"
    assert_has_boxes(read(lanner, masks.folder, "--task", "oriented"), made)


def test_oriented_boxes_give_their_bounds(lanner, tmp_path):
    root = write_labelme_obb(tmp_path / "data", MADE)
    found = read(lanner, root, "--task", "boxes")
    assert found.objects == read(lanner, root).objects
    for item in found.annotations:
        assert ("obb" in item, item["area"]) == (False, pytest.approx(item["bbox"][2] * item["bbox"][3]))


def test_upright_boxes_cannot_train_the_task(lanner, tmp_path):
    upright = turned_scenes()
    for box in (box for scene in upright for box in scene.objects):
        box.degrees = 0
    roots = [write(tmp_path / write.__name__, upright) for write in (write_rolabelimg, write_yolo_obb)]
    for root in write_yolo(tmp_path / "a", scenes()), write_coco(tmp_path / "b", scenes(), masks=True), *roots:
        assert check(lanner, root).json["task"] == "boxes"
        assert "upright" in check(lanner, root, "--task", "oriented", expect=1).diagnostic("no-oriented")["message"]


def test_one_turned_box_among_many_is_noted(lanner, tmp_path):
    made = turned_scenes()
    for box in (box for scene in made for box in scene.objects):
        box.degrees = 0
    made[0].objects[0].degrees = 10
    result = check(lanner, write_cvat_obb(tmp_path / "data", made))
    assert (result.json["task"], "--task oriented" in result.diagnostic("other-shapes")["help"]) == ("boxes", True)
    assert lanner("convert", "data", "--to", "yolo", "--out", "a", "--json").diagnostic("lost-shapes")["count"] == 1
    lanner("convert", "data", "--to", "yolo", "--out", "b", "--task", "oriented")
    assert_has_boxes(read(lanner, "b", "--task", "oriented"), made)


def test_four_corners_in_yolo_are_outlines_unless_they_are_rectangles(lanner, tmp_path):
    root = write_yolo_obb(tmp_path / "data", MADE)
    settings = (root / "data.yaml").read_text()
    assert check(lanner, put(root / "data.yaml", settings + "task: segment")).json["task"] == "masks"
    put(root / "data.yaml", settings)
    for file in root.rglob("*.jpg"):
        picture(file, (64, 96))
    result = check(lanner, root)
    assert (result.json["task"], "fitted-rectangle" in result.codes) == ("oriented", True)
    edit_all(root, "*.txt", lambda _: "0 0.1 0.1 0.9 0.2 0.6 0.8 0.3 0.7\n")
    assert check(lanner, root).json["task"] == "masks"
    assert check(lanner, put(root / "data.yaml", settings + "task: obb")).json["task"] == "oriented"


def test_diamonds_of_all_proportions_are_outlines(lanner, tmp_path):
    assert check(lanner, write_blobs(tmp_path / "data", outlines=True)).json["task"] == "masks"


def test_boxes_that_cross_are_no_duplicates(lanner, tmp_path):
    boxes = [Turned("cat", 48, 32, 40, 8, degrees) for degrees in (30, -30, 30)]
    found = read(lanner, write_cvat_obb(tmp_path / "data", [Scene("train", "a", boxes)]))
    assert found.result.diagnostic("duplicate-object")["count"] == 1
    assert_has_boxes(found, [Scene("train", "a", boxes[:2])])


@pytest.mark.parametrize(
    ("corners", "code"),
    [
        (Turned("", -6, -6, 40, 4, -45).corners.tolist(), "outside-image"),
        ([[10, 10], [20, 20], [30, 30], [40, 40]], "zero-area-box"),
        ([[10, 10], [20, 20], [30, None], [40, 40]], "non-finite-box"),
    ],
)
def test_a_box_that_covers_nothing_is_dropped(lanner, tmp_path, corners, code):
    def shapes_of(_, box):
        yield shape(box.name, "oriented_rectangle", corners if box is MADE[0].objects[0] else box.corners.tolist())

    assert check(lanner, write_labelme_shapes(tmp_path / "data", MADE, shapes_of)).codes == [code]


def test_boxes_follow_a_picture_that_was_resized(lanner, tmp_path):
    root = write_rolabelimg(tmp_path / "data", [Scene("train", "a", [Turned("cat", 40, 30, 30, 10, 20)])])
    picture(root / "train/a.jpg", (48, 32))
    assert read(lanner, root, "--rescale-labels").annotations[0]["obb"] == pytest.approx([20, 15, 15, 5, 20], 1e-4)


def test_corrections_keep_the_angle(lanner, tmp_path):
    root = write_cvat_obb(tmp_path / "data", [Scene("train", "a", [Turned("cat", 30, 30, 30, 10, 20)])])
    x, y, width, height = bbox = read(lanner, root).annotations[0]["bbox"]
    changes = [
        {"kind": "misplaced", "bbox": bbox, "suggested_bbox": [x + 9, y, width, height]},
        {"kind": "missing", "bbox": [70, 10, 10, 20]},
    ]
    suspects = [{"file": str(root / "images/train/a.jpg"), "class": "cat", "accepted": True} | one for one in changes]
    found = read(lanner, root, "--apply", put(tmp_path / "decisions.json", {"suspects": suspects}))
    corrected = [Turned("cat", 39, 30, 30, 10, 20), Turned("cat", 75, 20, 10, 20, 0)]
    assert_has_boxes(found, [Scene("train", "a", corrected)])
    assert found.result.diagnostic("corrected-without-shape")["count"] == 1


def test_the_real_thermal_pictures(lanner, shared_data):
    result = check(lanner, shared_data / "thermal")
    assert (result.json["task"], result.json["details"]["splits"]["train"]["oriented_boxes"]) == ("oriented", 2452)
