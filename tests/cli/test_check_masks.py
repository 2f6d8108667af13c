"""What mask pictures mean, and that rectangles are not masks."""

import numpy as np
import pytest
from blobs import QUICK
from few_scenes import FEW, UNSPLIT
from made_data import (
    check,
    counts,
    expected,
    instance_values,
    labelme_document,
    picture,
    put,
    read,
    scenes,
    shape,
    voc_xml,
    write_coco,
    write_labelme,
    write_voc,
)
from tool_exports import save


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
