import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from few_scenes import FEW, edit_all
from made_data import SIZE, check, counts, expected, picture, put, read, scenes, snapshot, write_coco, write_yolo
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

CHECKOUT = Path(__file__).resolve().parents[2]
AWKWARD_NAMES = ["no", "1", "a: <b> & 'c' \"d\" #e", "猫"]


def convert(lanner, data, to, out="out", expect=0):
    return lanner("convert", data, "--to", to, "--out", out, "--json", expect=expect)


@pytest.mark.parametrize(
    ("first", "second"),
    [*itertools.permutations(["coco", "yolo", "voc", "labelme"], 2), *itertools.permutations(["cvat", "label-studio"])],
)
def test_any_two_conversions_keep_every_box_and_name(lanner, tmp_path, first, second):
    made = scenes(3, AWKWARD_NAMES, [("train", 8), ("val", 4), ("test", 2)], "é {split}&{index}")
    root = write_coco(tmp_path / "data", made)
    before = snapshot(root)
    convert(lanner, root, first, "first")
    assert convert(lanner, "first", second, "second").json["format"] == first
    assert read(lanner, tmp_path / "second").objects == expected(made)
    assert snapshot(root) == before


@pytest.mark.parametrize(
    ("name", "to"), [("bccd", "yolo"), ("potholes", "coco"), ("aquarium", "voc"), ("labelme", "yolo")]
)
def test_real_datasets_keep_their_counts(lanner, shared_data, name, to):
    assert counts(convert(lanner, shared_data / name, to)) == counts(check(lanner, "out"))


def test_pycocotools_reads_what_is_written(lanner, tmp_path):
    convert(lanner, write_coco(tmp_path / "data", scenes(), masks=True), "coco")
    truth = COCO(tmp_path / "out/annotations/instances_val.json")
    assert sorted(truth.anns) == list(range(1, 9))
    assert all(truth.annToMask(item).sum() == item["area"] for item in truth.anns.values())


def test_what_a_format_cannot_hold_is_said(lanner, tmp_path):
    pixels = np.zeros(SIZE[::-1], np.uint8, order="F")
    pixels[10:40, 20:50] = pixels[45:50, 60:70] = 1
    filled = pixels.copy()
    pixels[20:30, 30:40] = 0
    rle = {"size": [64, 96], "counts": coco_mask.encode(pixels)["counts"].decode()}

    def change(split, document):
        if split == "train":
            document["annotations"][0].update(segmentation=rle, bbox=None)
            document["annotations"][1].update(iscrowd=1)
            document["annotations"][2].update(segmentation=None)

    root = write_coco(tmp_path / "data", scenes(), change, masks=True)
    assert {"lost-masks", "lost-crowds"} <= set(convert(lanner, root, "voc", "voc").codes)
    assert {"lost-holes", "joined-parts", "lost-crowds", "mixed-rows", "lost-class-ids"} <= set(
        convert(lanner, root, "yolo").codes
    )
    outline = read(lanner, tmp_path / "out").annotations[0]["segmentation"]
    assert (coco_mask.decode(coco_mask.frPyObjects(outline, 64, 96))[..., 0] != filled).sum() <= 2


@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_paths_in_labels_never_lead_outside_the_output(lanner, tmp_path, to):
    def change(split, document):
        document["images"][0]["file_name"] = f"../../outside/{split}/x.jpg"
        document["images"][1]["file_name"] = str(picture(tmp_path / "area/outside" / split / "deep/x.jpg"))
        picture(tmp_path / f"area/outside/{split}/x.jpg")

    root = write_coco(tmp_path / "area/data", scenes(), change)
    before = snapshot(root), snapshot(tmp_path / "area/outside")
    assert "renamed-image" in convert(lanner, root, to, "area/out").codes
    assert (snapshot(root), snapshot(tmp_path / "area/outside")) == before
    assert sorted(path.name for path in (tmp_path / "area").iterdir()) == ["data", "out", "outside"]
    assert counts(check(lanner, "area/out")) == {"train": (20, 40), "val": (4, 8)}


def test_nothing_is_overwritten_and_a_refusal_leaves_nothing(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes())
    own = put(tmp_path / "full/data.yaml", "mine")
    assert convert(lanner, root, "yolo", "full", expect=1).codes == ["output-not-empty"]
    assert own.read_text() == "mine"
    assert convert(lanner, root, "coco", root / "new", expect=1).codes == ["output-in-dataset"]
    assert convert(lanner, root, "coco", own / "below", expect=1).codes == ["cannot-write"]
    put(root / "labels/val/val0.txt", "15 0.5 0.5 0.1 0.1")
    assert convert(lanner, root, "coco", expect=1).codes == ["class-out-of-range"]
    assert not (tmp_path / "out").exists()


def test_the_docs_list_every_data_code():
    pattern = r'(?:Problem \w+\{|\.code = |Failure::\w+,|gather\(batch,|report\()\s*"([a-z0-9-]+)"'
    files = [file for layer in ("dataset", "imaging") for file in (CHECKOUT / "src/lanner" / layer).rglob("*.*")]
    codes = {code for file in files for code in re.findall(pattern, file.read_text())}
    listed = set(re.findall(r"^\| `([a-z0-9-]+)`", (CHECKOUT / "docs/diagnostics.md").read_text(), re.MULTILINE))
    assert listed >= codes


@pytest.mark.parametrize(
    ("corners", "said", "in_yolo", "in_coco"),
    [
        ("0.1 0.25 0.5 0.25 0.5 0.75 0.1 0.75", "", False, False),
        ("0.1 0.25 0.5 0.25 0.5 0.75 0.1 0.75", "task: segment", True, False),
        ("0.125 0.375 0.25 0.1875 0.5 0.5625 0.375 0.75", "", False, False),
        ("0.125 0.375 0.25 0.1875 0.5 0.5625 0.375 0.75", "task: segment", True, True),
    ],
)
def test_four_corners_are_an_outline_unless_a_box_is_written_so(lanner, tmp_path, corners, said, in_yolo, in_coco):
    root = write_yolo(tmp_path / "data", FEW)
    edit_all(root, "*.txt", lambda _: f"0 {corners}")
    edit_all(root, "*.yaml", lambda text: text + said)
    lanner("convert", root, "--to", "coco", "--out", "coco")
    for data, has_masks in ("data", in_yolo), ("coco", in_coco):
        lanner("convert", data, "--to", "yolo", "--out", f"{data}-yolo")
        assert ("task: segment" in (tmp_path / f"{data}-yolo/data.yaml").read_text()) == has_masks
