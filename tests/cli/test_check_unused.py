"""What a reader does not use is named."""

import json
import random
import re
import shutil

import numpy as np
import pytest
from few_scenes import FEW, UNSPLIT, edit_all, excerpts
from made_data import (
    SIZE,
    WRITERS,
    check,
    expected,
    picture,
    put,
    read,
    scenes,
    write_coco,
    write_labelme,
    write_voc,
)
from tool_exports import EXPORTS, WITH_FIELDS, table


def with_fields(root, name, extra):
    """The format's files, with these fields on every object."""
    if name in WITH_FIELDS:
        return WITH_FIELDS[name](root, FEW, extra)
    WRITERS[name](root, FEW)
    tags = "".join(f"<{key}>{value}</{key}>" for key, value in extra.items())
    edit_all(root, "*.xml", lambda text: text.replace("</object>", tags + "</object>"))
    edit_all(root, "*.json", lambda text: re.sub(r'(?="(category_id|label)")', json.dumps(extra)[1:-1] + ", ", text))
    edit_all(root, "*.yaml", lambda text: text + "".join(f"{key}: {value}\n" for key, value in extra.items()))
    return root


@pytest.mark.parametrize("name", [*WRITERS, *EXPORTS])
def test_an_unknown_field_and_a_stray_file_are_both_named(lanner, tmp_path, name):
    rng = random.Random(name)
    field = "".join(rng.choices("bcdfgh", k=7))
    has_fields = name not in ("masks", "kitti", "dota")
    root = tmp_path / "data"
    with_fields(root, name, {field: rng.choice([0, 7.5, "red"])}) if has_fields else (WRITERS | EXPORTS)[name](
        root, FEW
    )
    folder = rng.choice(sorted(path for path in root.rglob("*") if path.is_dir()))
    suffix, content = rng.choice([("json", "{}"), ("xml", "<a/>"), ("csv", "a,b\n1,2\n"), ("txt", "some words\n")])
    stray = put(folder / f"more.{suffix}", content)
    put(root / "README.txt", "not labels")
    result = check(lanner, root)
    assert [example["file"] for example in result.diagnostic("unused-file")["examples"]] == [
        str(stray.relative_to(tmp_path))
    ]
    assert not has_fields or any(field in excerpt for excerpt in excerpts(result, "unused-field"))


@pytest.mark.parametrize("name", ["coco", "voc", "labelme", "cvat", "via", "createml", "vott", "csv"])
def test_a_rotation_turns_the_box_and_ignore_makes_a_crowd(lanner, tmp_path, name):
    def turned(split, stem, label, x1, y1, x2, y2):
        x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, (y2 - y1) / 2, (x2 - x1) / 2
        return (split, stem, label, *np.clip([x - across, y - down, x + across, y + down], 0, SIZE * 2))

    found = read(lanner, with_fields(tmp_path / "turned", name, {"rotation": 90}))
    assert found.objects == sorted(turned(*item) for item in expected(FEW))
    assert "all-crowd" in check(lanner, with_fields(tmp_path / "ignored", name, {"ignore": 1}), expect=1).codes


def test_an_angle_of_no_known_unit_is_a_warning(lanner, tmp_path):
    result = check(lanner, with_fields(tmp_path / "data", "coco", {"angle": 0.5}))
    assert (result.diagnostic("unused-geometry")["severity"], excerpts(result, "unused-geometry")) == (
        "warning",
        ["angle: 0.5"],
    )


def test_voc_boxes_that_are_turned_in_radians(lanner, tmp_path):
    box = f"<robndbox><cx>30</cx><cy>30</cy><w>32</w><h>8</h><angle>{np.pi / 2}</angle></robndbox>"
    put(
        picture(tmp_path / "data/a.jpg").with_suffix(".xml"),
        f"<annotation><object><name>cat</name>{box}</object></annotation>",
    )
    assert read(lanner, "data").objects == [("train", "a", "cat", 26, 14, 34, 46)]


def test_coco_with_pairs_of_points_and_a_file_of_tags(lanner, tmp_path):
    def pairs(split, document):
        tags = [{"id": 1, "image_id": 0, "category_id": 1}]
        put(tmp_path / f"data/annotations/labels_{split}.json", document | {"annotations": tags})
        for item in document["annotations"]:
            item["segmentation"] = np.reshape(item["segmentation"], (-1, 2)).tolist()

    found = read(lanner, write_coco(tmp_path / "data", scenes(), pairs, masks=True))
    assert (found.objects, found.result.codes) == (expected(scenes()), ["unused-file"])
    assert all(item["segmentation"] for item in found.annotations)


def test_labels_of_a_second_format_for_other_images_are_a_warning(lanner, tmp_path):
    write_voc(tmp_path / "data", FEW[:4])
    write_labelme(tmp_path / "data", FEW[4:])
    assert "alone labels 2 images" in check(lanner, "data").diagnostic("several-formats")["message"]


def test_of_two_formats_the_one_with_splits_is_taken_and_scores_are_no_labels(lanner, tmp_path):
    root = write_voc(tmp_path / "data", UNSPLIT)
    shutil.rmtree(root / "ImageSets")
    for split in "train", "val":
        rows = [
            [f"{scene.stem}.jpg", *box, name] for scene in FEW if scene.split == split for name, *box in scene.objects
        ]
        put(root / f"{split}.csv", table(rows))
    put(root / "train_found.csv", "image,xmin,ymin,xmax,ymax,label,score\ntrain0.jpg,1,1,9,9,cat,0.5\n")
    assert read(lanner, root).objects == expected(FEW)


def test_names_that_count_the_objects_get_a_class_map(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", scenes(names=["bolt-1", "bolt-2"]))
    option = check(lanner, root).diagnostic("numbered-classes")["help"].split("add ")[1].split()
    assert check(lanner, root, *option).json["classes"] == ["bolt"]
    assert check(lanner, write_labelme(tmp_path / "sizes", scenes(names=["M6", "M8"]))).codes == []
