import json
import math
import random

import numpy as np
import pytest
from blobs import QUICK, write_blobs
from made_data import SIZE, check, coco_document, counts, expected, picture, put, read, scenes, write_coco
from pycocotools import mask as coco_mask


@pytest.fixture
def coco(tmp_path):
    """Writes the usual scenes, with one change to the training file."""

    def write(change, **options):
        return write_coco(tmp_path / "data", scenes(), lambda split, d: split == "train" and change(d), **options)

    return write


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("{}/_annotations.coco.json", "{}"),
        ("{}_dataset/annotations.json", "{}_dataset/JPEGImages"),
        ("{}.json", "images"),
        ("annotations/{}.json", "images/{}"),
    ],
)
def test_layouts_with_the_same_names_in_each_split(lanner, tmp_path, labels, images):
    made = scenes(stem="{split}{index}" if images == "images" else "{index}")
    found = read(lanner, write_coco(tmp_path / "data", made, labels=labels, images=images))
    assert (found.objects, found.result.codes) == (expected(made), [])


def test_a_lone_file_finds_its_images(lanner, tmp_path):
    root = write_coco(tmp_path / "data", scenes())
    assert counts(check(lanner, root / "annotations/instances_train2017.json")) == {"train": (20, 40)}


def test_a_namesake_in_another_split_is_no_substitute(lanner, tmp_path):
    root = write_coco(tmp_path / "data", scenes(stem="{index}"))
    (root / "val2017/1.jpg").unlink()
    result = check(lanner, root)
    assert (counts(result)["val"], result.codes) == ((3, 6), ["missing-image"])


def shuffle(document, seed):
    """Gives the categories other ids, and the lists and their records another order."""
    rng = random.Random(seed)
    ids = dict(zip((c["id"] for c in document["categories"]), rng.sample([0, 1, 2, 17, 90], 5), strict=False))
    for category in document["categories"]:
        category["id"] = ids[category["id"]]
    for annotation in document["annotations"]:
        annotation["category_id"] = ids[annotation["category_id"]]
    for key in rng.sample(["images", "annotations", "categories"], 3):
        document[key] = document.pop(key)
        rng.shuffle(document[key])
    return document


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_ids_and_order_change_no_object(lanner, tmp_path, seed):
    made = scenes(names=["ant", "bee", "cow"])
    root = write_coco(tmp_path / "data", made, lambda split, document: shuffle(document, f"{seed} {split}"))
    assert read(lanner, root).objects == expected(made)


def test_shuffled_ids_and_order_change_no_metric(lanner, tmp_path):
    root = read(lanner, write_blobs(tmp_path / "data", (("train", 8), ("val", 6)))).folder
    lanner("train", root, "--out", "run", *QUICK, "--steps", 60)
    metrics = lanner.json("eval", "run", root)["metrics"]["bbox"]
    assert metrics["AP50"] > 0
    for seed in range(3):
        for file in (root / "annotations").iterdir():
            put(file, shuffle(json.loads(file.read_text()), f"{seed} {file.name}"))
        assert lanner.json("eval", "run", root)["metrics"]["bbox"] == pytest.approx(metrics, abs=1e-6)


def test_ids_with_gaps_and_absent_classes_are_kept(lanner, coco):
    document = check(
        lanner, coco(lambda d: d["categories"].append({"id": 90, "name": "yak", "supercategory": "none"}))
    ).json
    assert (document["classes"], document["details"]["class_ids"]) == (["cat", "dog", "yak"], [1, 2, 90])


@pytest.mark.parametrize("parent", ["pets", "cat"])
def test_roboflows_parent_category_is_no_class(lanner, coco, parent):
    def add_parent(document):
        for category in document["categories"]:
            category["supercategory"] = parent
        document["categories"].insert(0, {"id": 0, "name": parent, "supercategory": "none"})

    result = check(lanner, coco(add_parent))
    assert (result.json["classes"], result.json["details"]["class_ids"]) == (["cat", "dog"], [1, 2])
    assert result.codes == (["placeholder-class"] if parent == "pets" else [])


def test_splits_with_no_name_in_common_are_refused(lanner, coco):
    root = coco(lambda d: d.update(categories=[{"id": 1, "name": "chat"}, {"id": 2, "name": "chien"}]))
    assert check(lanner, root, expect=1).codes == ["no-shared-classes"]
    assert read(lanner, root, "--class-map", "chat=cat,chien=dog").objects == expected(scenes())


def test_odd_ids_and_types_are_read_as_meant(lanner, coco):
    def spoil(document):
        for image in document["images"]:
            image.update(
                id=f"uuid-{image['id']}", width=str(image["width"]), height=float(image["height"]), score=math.nan
            )
        for index, item in enumerate(document["annotations"]):
            item.update(id=0, image_id=f"uuid-{item['image_id']}", category_id=str(item["category_id"]))
            item.update(area=[0, None, -math.inf][index % 3], segmentation=[None, [], [[]]][index % 3], iscrowd=None)

    found = read(lanner, coco(spoil))
    assert (found.objects, found.result.codes) == (expected(scenes()), ["unused-field"])
    assert all(item["area"] == item["bbox"][2] * item["bbox"][3] for item in found.annotations)


def test_a_shared_image_id_is_refused_only_where_annotations_use_it(lanner, coco, tmp_path):
    for name in "ab":
        picture(tmp_path / f"data/train2017/{name}.jpg")
    extra = [{"id": 99, "file_name": f"{name}.jpg", "width": 96, "height": 64} for name in "ab"]
    assert counts(check(lanner, coco(lambda d: d["images"].extend(extra))))["train"] == (22, 40)
    problem = check(lanner, coco(lambda d: d["images"][1].update(id=0)), expect=1).diagnostic("shared-image-id")
    assert "train0.jpg and train1.jpg" in problem["examples"][0]["excerpt"]


@pytest.mark.parametrize(
    ("change", "code", "objects"),
    [
        ({"bbox": [5, 5, 0, 9]}, "zero-area-box", 39),
        ({"bbox": [25, 5, -9, 9]}, "inverted-box", 39),
        ({"bbox": [5, math.nan, 9, 9]}, "non-finite-box", 39),
        ({"bbox": [200, 5, 9, 9]}, "outside-image", 39),
        ({"image_id": 777}, "unknown-image-id", 39),
        ({"bbox": [-2, 5, 9, 9]}, "clipped-box", 40),
        ({"bbox": [0, 0, 0, 0], "segmentation": [[1, 1, 9, 1, 5, 7]]}, "rebuilt-box", 40),
        ({"segmentation": [[1, 1, 9, 9]]}, "bad-polygon", 40),
        ({"bbox": [1, 1, 9, 9], "segmentation": [[50, 50, 58, 50, 55, 57]]}, "box-mask-mismatch", 40),
        ({"category_id": 15}, "class-out-of-range", None),
        ({"bbox": [1, 2, 3]}, "bad-record", None),
        ({"segmentation": {"size": [64, 96], "counts": [5, 5]}}, "bad-rle", None),
        ({"segmentation": {"size": [96, 64], "counts": [5, 5, 6134]}}, "bad-rle", None),
    ],
)
def test_one_faulty_annotation_is_named(lanner, coco, change, code, objects):
    result = check(lanner, coco(lambda d: d["annotations"][7].update(change)), expect=0 if objects else 1)
    assert result.diagnostic(code)["examples"][0]["record"] == "annotations[7]"
    assert objects in (None, counts(result)["train"][1])


def test_a_duplicate_object_is_dropped_and_one_of_another_class_pointed_out(lanner, coco):
    root = coco(lambda d: d["annotations"].extend([d["annotations"][0], d["annotations"][2] | {"category_id": 2}]))
    result = check(lanner, root)
    assert (set(result.codes), counts(result)["train"]) == ({"duplicate-object", "conflicting-object"}, (20, 41))


def test_two_outlines_in_one_box_are_two_objects_however_often_they_are_repeated(lanner, coco):
    halves = [[10, 10, 30, 10, 10, 30]], [[30, 30, 30, 10, 10, 30]]

    def cross(document):
        first = document["annotations"][0] | {"bbox": [10, 10, 20, 20]}
        document["annotations"] += [first | {"segmentation": half} for half in halves * 9]

    assert counts(check(lanner, coco(cross)))["train"] == (20, 42)


@pytest.mark.parametrize("masks", [False, True])
def test_corners_taken_for_sizes_are_refused_with_the_reading_that_fits(lanner, tmp_path, masks):
    def corners(split, document):
        for item in document["annotations"]:
            x, y, width, height = item["bbox"]
            item["bbox"] = [x, y, x + width, y + height]

    root = write_coco(tmp_path / "data", scenes(), corners, masks)
    assert check(lanner, root, expect=1).diagnostic("wrong-box-format")["help"].startswith("add --box-format xyxy")
    assert read(lanner, root, "--box-format", "xyxy").objects == expected(scenes())


def test_corners_that_stay_inside_the_image_are_given_away_by_their_area(lanner, coco):
    root = coco(lambda d: [item.update(bbox=[5, 5, 25, 15], area=200) for item in d["annotations"]], masks=False)
    assert "wrong-box-format" in check(lanner, root / "annotations/instances_train2017.json", expect=1).codes


def test_normalised_boxes_are_refused(lanner, coco):
    root = coco(lambda d: [item.update(bbox=[value / 96 for value in item["bbox"]]) for item in d["annotations"]])
    assert check(lanner, root, expect=1).codes == ["normalised-coordinates"]


def test_polygons_and_both_forms_of_rle_share_a_file_and_keep_their_holes(lanner, coco):
    ring = np.zeros(SIZE[::-1], np.uint8, order="F")
    ring[10:40, 20:70] = 1
    ring[20:30, 30:40] = 0
    text = coco_mask.encode(ring)["counts"].decode()
    edges = np.flatnonzero(np.diff(ring.ravel("F"), prepend=0, append=1))
    masks = [{"size": [64, 96], "counts": runs} for runs in (text, np.diff(edges, prepend=0).tolist())]
    masks += [[[1, 1, 9, 1, 5, 7], [20, 20, 96, 20, 99, 70]]]

    def use(document):
        for item, mask in zip(document["annotations"], masks, strict=False):
            item.update(segmentation=mask, bbox=None)

    found = read(lanner, coco(use))
    assert [item["segmentation"] for item in found.annotations[:3]] == [masks[0], masks[0], masks[2]]
    assert (found.annotations[1]["bbox"], found.annotations[1]["area"]) == ([20, 10, 50, 30], ring.sum())
    assert found.annotations[2]["bbox"] == [1, 1, 95, 63]


def test_crowds_are_not_counted_and_a_class_of_crowds_is_refused(lanner, tmp_path, coco):
    assert counts(check(lanner, coco(lambda d: d["annotations"][0].update(iscrowd=1))))["train"] == (20, 39)
    root = write_coco(tmp_path / "crowds", scenes(), lambda _, d: [a.update(iscrowd=1) for a in d["annotations"]])
    assert "--crowd-as-objects" in check(lanner, root, expect=1).diagnostic("all-crowd")["help"]
    assert read(lanner, root, "--crowd-as-objects").objects == expected(scenes())


def test_an_image_listed_twice_is_one_image(lanner, coco):
    result = check(lanner, coco(lambda d: d["images"].append(d["images"][0] | {"id": 99})))
    assert (counts(result)["train"], result.codes) == ((20, 40), ["listed-twice"])


def test_other_json_files_are_not_labels(lanner, tmp_path):
    root = write_coco(tmp_path / "data", scenes())
    put(root / "annotations/person_keypoints_train2017.json", coco_document(scenes(1)))
    put(root / "annotations/all.json", coco_document(scenes()))
    put(root / "results_val.json", [{"image_id": 0, "category_id": 1}])
    put(root / "config.json", {"epochs": 3})
    found = read(lanner, root)
    assert (found.objects, found.result.diagnostic("unused-file")["count"]) == (expected(scenes()), 4)


def test_limits(lanner, tmp_path, coco):
    root = coco(lambda d: d["annotations"][0].update(segmentation=[[1] * 500_002]))
    assert "vertices" in check(lanner, root, expect=1).diagnostic("over-limit")["message"]
    deep = put(tmp_path / "deep/annotations.json", '{"images": ' + "[" * 100_000)
    assert "nesting" in check(lanner, deep, expect=1).diagnostic("over-limit")["message"]
