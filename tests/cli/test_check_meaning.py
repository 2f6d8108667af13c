"""Nothing is misread in silence: which picture is meant, what is not used, rows with two readings, masks and splits."""

import base64
import json
import random
import re
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from blobs import QUICK
from made_data import (
    SIZE,
    WRITERS,
    check,
    counts,
    expected,
    instance_values,
    labelme_document,
    outline,
    picture,
    put,
    read,
    scenes,
    shape,
    voc_xml,
    write_coco,
    write_labelme,
    write_voc,
    write_yolo,
    yolo_rows,
)
from tool_exports import EXPORTS, WITH_FIELDS, save, table

FEW = scenes(counts=[("train", 4), ("val", 2)])
UNSPLIT = [type(scene)("train", scene.stem, scene.objects) for scene in FEW]


def excerpts(result, code):
    return [example.get("excerpt", "") for example in result.diagnostic(code)["examples"]]


def edit_all(root, pattern, change):
    for file in root.rglob(pattern):
        put(file, change(file.read_text()))


# Which picture is meant.


@pytest.mark.parametrize(
    "decoy", ["annotations/{}.png", "annotations/{}.jpg", "Annotations/visualization/{}.jpg", "xml/{}.png"]
)
@pytest.mark.parametrize("write", [write_coco, write_voc])
def test_a_drawn_copy_is_not_taken_for_the_photo(lanner, tmp_path, write, decoy):
    root = write(tmp_path / "data", FEW)
    photos = {file.read_bytes() for file in root.rglob("*.jpg")}
    for scene in FEW:
        picture(root / decoy.format(scene.stem))
    assert {item["file"].read_bytes() for item in read(lanner, root).annotations} == photos


@pytest.mark.parametrize(
    ("written", "code"),
    [
        ("{}.jpeg", "guessed-image"),
        ("0f3a99bc-{}.jpg", "guessed-image"),
        ("C:\\old\\{}.jpg", "moved-image"),
        ("https://bucket.example/x/{quoted}.jpg?sig=a%2Fb.c", "moved-image"),
        ("/data/local-files/?d=x%5C{quoted}.jpg", "moved-image"),
    ],
)
def test_a_guess_at_the_picture_is_reported(lanner, tmp_path, written, code):
    made = scenes(stem="é {split}{index}")

    def rename(_, document):
        for image in document["images"]:
            stem = image["file_name"].removesuffix(".jpg")
            image["file_name"] = written.format(stem, quoted=quote(stem))

    found = read(lanner, write_coco(tmp_path / "data", made, rename))
    assert (found.objects, found.result.codes) == (expected(made), [code])


@pytest.mark.parametrize(
    "name", ["labels/{}/{}.jpg.txt", "labels/{}/{quoted}.txt", "labels/{}/a8ff6afc-{}.txt", "boxes/{}/{}.txt"]
)
def test_yolo_labels_under_other_names(lanner, tmp_path, name):
    made = scenes(stem="é {split}{index}")
    root = write_yolo(tmp_path / "data", made)
    shutil.rmtree(root / "labels")
    for scene in made:
        put(root / name.format(scene.split, scene.stem, quoted=quote(scene.stem)), yolo_rows(scene, ["cat", "dog"]))
    assert read(lanner, root).objects == expected(made)


def test_a_models_predictions_do_not_become_labels(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", FEW)
    picture(root / "images/val/new.jpg")
    put(root / "runs/predict/labels/new.txt", "0 0.5 0.5 0.2 0.2\n")
    found = read(lanner, root)
    assert (found.objects, set(found.result.codes) - {"rare-class"}) == (
        expected(FEW),
        {"missing-label-file", "unused-labels"},
    )


def test_one_name_in_many_folders(lanner, tmp_path):
    made = scenes(counts=[("train", 40)])
    for index, scene in enumerate(made):
        scene.stem = "0"
        picture(tmp_path / f"data/JPEGImages/clip{index}/0.jpg", (96, 64 + index))
        put(tmp_path / f"data/Annotations/clip{index}/0.xml", voc_xml(scene, (96, 64 + index)))
    assert check(lanner, "data").codes == []


def test_an_embedded_picture_that_is_older_than_the_file_is_passed_over(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", FEW)
    old = base64.b64encode(picture(tmp_path / "old.jpg", (192, 128)).read_bytes()).decode()
    edit_all(root, "*.json", lambda text: json.loads(text) | {"imageData": old})
    found = read(lanner, root)
    assert (found.objects, found.result.diagnostic("stale-embedded-image")["count"]) == (expected(FEW), 6)
    (root / "val/val0.jpg").unlink()
    result = check(lanner, root, expect=1)
    assert (result.diagnostic("size-mismatch")["examples"][0]["file"], "cache" in result.stderr) == (
        "data/val/val0.json",
        False,
    )


# What a reader does not use.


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


# Rows that fit two readings.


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
    assert (found.objects, found.result.codes) == (expected(scenes()), ["undeclared-rows"])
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
    assert read(lanner, put(root / "data.yaml", settings + "kpt_shape: [2, 2]")).objects == expected(scenes())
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


# Mask pictures.


def ring_of_void(values):
    values[[0, -1]] = values[:, [0, -1]] = 255
    return values


OBJECTS = scenes(names=["object"], counts=[("train", 6)])
ONE_EACH = {
    "void": ("masks/{}.png", ring_of_void, ["void-pixels"]),
    "white": (
        "masks/{}.png",
        lambda values: np.where(values == 0, 255, values - 1).astype(np.uint8),
        ["mask-background"],
    ),
    "purple": (
        "masks/{}.png",
        lambda values: np.array([[68, 1, 84], [0, 0, 0], [9, 9, 0]], np.uint8)[values],
        ["mask-background"],
    ),
    "spread greys": ("masks/{}.png", lambda values: np.array([0, 128, 255], np.uint8)[values], []),
    "tiff": ("masks/{}.tif", lambda values: values.astype(np.int32) * 70_000, []),
    "beside": ("images/{}_mask.png", lambda values: values, []),
}


@pytest.mark.parametrize("kind", ONE_EACH)
def test_what_a_masks_values_mean(lanner, tmp_path, kind):
    name, change, codes = ONE_EACH[kind]
    for scene in OBJECTS:
        picture(tmp_path / f"data/images/{scene.stem}.jpg")
        save(tmp_path / "data" / name.format(scene.stem), change(instance_values(scene)))
    found = read(lanner, "data")
    assert (found.objects, found.result.codes, counts(found.result)) == (expected(OBJECTS), codes, {"train": (6, 12)})


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{0}/images/{0}.jpg", "{0}/masks/m{1}.png"),
        ("images/{0}.jpg", "masks/{0}/{1}.png"),
        ("images/{0}.jpg", "masks/{0}_{1}.jpg"),
        ("images/{0}.jpg", "annotations/{0}_{2}_{1}.png"),
        ("images/{0}.jpg", "masks/{2}/{0}.png"),
    ],
)
def test_one_mask_file_for_each_object(lanner, tmp_path, photo, mask):
    made = scenes(names=["cat", "dog"] if "{2}" in mask else ["object"], counts=[("train", 6)], stem="tray{index}x")
    for scene in made:
        picture(tmp_path / "data" / photo.format(scene.stem))
        for number, (name, *_) in enumerate(scene.objects, 1):
            save(
                tmp_path / "data" / mask.format(scene.stem, number, name),
                (instance_values(scene) == number).astype(np.uint8) * 255,
            )
    assert read(lanner, "data").objects == expected(made)


def test_one_inverted_mask_among_others(lanner, tmp_path):
    made = [type(scene)("train", scene.stem, scene.objects[:1]) for scene in OBJECTS]
    for index, scene in enumerate(made):
        picture(tmp_path / f"data/images/{scene.stem}.jpg")
        save(tmp_path / f"data/masks/{scene.stem}.png", (instance_values(scene) ^ (index == 2)) * 255)
    found = read(lanner, "data")
    assert (found.objects, found.result.diagnostic("mask-background")["count"]) == (expected(made), 1)


def test_masks_that_cannot_tell_objects_apart(lanner, tmp_path):
    values = instance_values(OBJECTS[0])
    picture(tmp_path / "data/images/a.jpg")
    file = save(
        tmp_path / "data/masks/a.png",
        np.where(values > 0, 3, np.pad(np.ones((2, 9)), ((62, 0), (0, 87)))).astype(np.uint8),
    )
    assert "merged-instances" in check(lanner, "data").codes
    file.unlink()
    save(file.with_suffix(".jpg"), values * 100)
    assert check(lanner, "data", expect=1).diagnostic("smoothed-mask")["examples"][0]["file"] == "data/masks/a.jpg"


@pytest.mark.parametrize("layers", ["both", "classes", "both and XML"])
@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("labelmap.txt", "# label\nbackground:0,0,0::\ncat:0,128,0::\ndog:128,0,0::\n"),
        ("labelmap.txt", "background:::\ndog:::\ncat:::\n"),
        ("class_names.txt", "_background_\ndog\ncat\n"),
    ],
    ids=["colours", "palette", "indices"],
)
def test_pictures_of_classes_name_the_objects(lanner, tmp_path, layers, names, text):
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
    root = tmp_path / "data"
    by_colour = names == "labelmap.txt"
    put(root / names, text)
    for scene in UNSPLIT:
        picture(root / f"JPEGImages/{scene.stem}.jpg")
        values = instance_values(scene)
        classes = np.array([0, 2, 1], np.uint8)[values]
        save(root / f"SegmentationClass/{scene.stem}.png", colours[classes] if by_colour else classes)
        if "both" in layers:
            save(root / f"SegmentationObject/{scene.stem}.png", colours[values])
        if "XML" in layers:
            put(
                root / f"Annotations/{scene.stem}.xml",
                voc_xml(type(scene)("", scene.stem, scene.objects[: scene.split == "val"])),
            )
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (
        expected(UNSPLIT),
        ["regions-as-objects"] * (layers == "classes") + ["rare-class"],
    )


# The user's split.


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("ImageSets/Main/cat_{}.txt", "{} -1"),
        ("{}.txt", "./JPEGImages/{0}.jpg ./Annotations/{0}.xml"),
        ("splits/{}_list.csv", "{}.jpg"),
    ],
)
@pytest.mark.parametrize("format_name", ["voc", "coco", "labelme"])
def test_lists_give_the_split_in_any_format(lanner, tmp_path, format_name, name, line):
    made = [type(scene)("all", f"p{index}", scene.objects) for index, scene in enumerate(FEW)]
    root = WRITERS[format_name](tmp_path / "data", made)
    for split, group in ("train", made[2:]), ("val", made[:2]):
        put(
            root / name.format(split),
            "# the first batch\n" + "".join(line.format(scene.stem) + "\n" for scene in group),
        )
        for scene in group:
            scene.split = split
    assert read(lanner, root).objects == expected(made)


@pytest.mark.parametrize("by_field", [False, True])
def test_one_coco_file_whose_images_have_splits(lanner, tmp_path, by_field):
    def mark(_, document):
        for image, scene in zip(document["images"], FEW, strict=True):
            image |= {"split": scene.split} if by_field else {}

    root = write_coco(tmp_path / "data", UNSPLIT, mark, labels="labels.json", images="pictures")
    for scene in FEW if not by_field else ():
        (root / scene.split).mkdir(exist_ok=True)
        (root / f"pictures/{scene.stem}.jpg").rename(root / scene.split / f"{scene.stem}.jpg")
    assert read(lanner, root).objects == expected(FEW)


@pytest.mark.parametrize("folder", ["archive", "another"])
def test_a_dataset_beside_the_settings_does_not_join(lanner, tmp_path, folder):
    root = write_yolo(tmp_path / "data", FEW[:4])
    write_yolo(root / folder, scenes(names=["ant", "bee"], counts=[("val", 2)]))
    for data in root, root / "data.yaml":
        assert read(lanner, data).objects == expected(FEW[:4])
    assert {"folder-passed-over", "unused-labels"} & set(check(lanner, root).codes)


def test_a_backup_does_not_join_in_any_format(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", FEW[:4])
    write_labelme(root / "labels_backup", FEW[4:])
    result = check(lanner, root)
    assert (counts(result), result.diagnostic("folder-passed-over")["count"]) == ({"train": (4, 8)}, 1)


# Rectangles are not masks.


def test_rectangles_get_a_box_model(lanner, tmp_path):
    def model_for(root):
        return lanner.json("plan", root, *QUICK, "--steps", 1)["recipe"]["model"]

    boxes = model_for(write_voc(tmp_path / "boxes", FEW))
    assert model_for(write_coco(tmp_path / "outlined", FEW, masks=True)) == boxes
    root = write_labelme(tmp_path / "drawn", FEW)
    assert not any(item["segmentation"] for item in read(lanner, root).annotations)
    for scene in FEW:
        put(
            root / scene.split / f"{scene.stem}.json",
            labelme_document(scene.stem, [shape("cat", "polygon", [[1, 1], [40, 1], [30, 30], [1, 30]])]),
        )
    assert model_for(root) != boxes
