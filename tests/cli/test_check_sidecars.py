"""The formats with one label file an image: Pascal VOC, LabelMe and mask pictures."""

import base64
import io

import numpy as np
import pytest
from made_data import (
    SIZE,
    WRITERS,
    Scene,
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
    write_labelme,
    write_masks,
    write_voc,
)
from PIL import Image
from pycocotools import mask as coco_mask


def bitmap(item):
    return coco_mask.decode(item["segmentation"])


def with_palette(values):
    """Every index has one colour, so only a reader that keeps the indices can tell objects apart."""
    image = Image.fromarray(values)
    image.putpalette([0, 0, 0] + [200, 0, 0] * 255)
    return image


def test_voc_beside_its_images_with_parts_empty_flags_and_no_size(lanner, tmp_path):
    made = scenes()
    made[0].objects[0] = ("cat", 0, 0, 20.5, 20)
    part = "<difficult/><part><name>paw</name>"
    part += "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>"
    for scene in made:
        picture(tmp_path / "data" / scene.split / f"{scene.stem}.jpg")
        put(tmp_path / "data" / scene.split / f"{scene.stem}.xml", voc_xml(scene, (0, 0), part))
    picture(tmp_path / "data/train/nothing.jpg")
    found = read(lanner, tmp_path / "data")
    assert (found.objects, counts(found.result)["train"]) == (expected(made), (20, 40))
    assert set(found.result.codes) == {"missing-size", "skipped-unlabelled", "unused-field"}


@pytest.mark.parametrize("name", ["labelme", "voc", "masks", "yolo"])
def test_only_in_yolo_is_a_picture_with_no_label_file_background(lanner, tmp_path, name):
    root = WRITERS[name](tmp_path / "data", scenes())
    next(file for file in root.rglob("train3.*") if file.suffix != ".jpg").unlink()
    assert counts(check(lanner, root))["train"] == (20 if name == "yolo" else 19, 38)
    assert counts(check(lanner, root, "--unlabelled", "background"))["train"] == (20, 38)


def test_voc_pairs_by_its_own_name_first(lanner, tmp_path):
    root = write_voc(tmp_path / "data", scenes())
    file = root / "Annotations/train0.xml"
    put(file, file.read_text().replace("train0.jpg", "train1.jpg"))
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (expected(scenes()), ["stale-file-name"])
    picture(root / "JPEGImages/train0.png")
    assert "ambiguous-image" in check(lanner, root, expect=1).codes
    for suffix in ("jpg", "png"):
        (root / f"JPEGImages/train0.{suffix}").unlink()
    assert "ambiguous-image" in check(lanner, root, expect=1).codes


def test_voc_lists(lanner, tmp_path):
    root = write_voc(tmp_path / "data/VOCdevkit/VOC2012", scenes())
    put(root / "ImageSets/Main/cat_train.txt", "train0 -1\n")
    put(root / "ImageSets/Main/trainval.txt", "".join(f"{scene.stem}.jpg\n" for scene in scenes()[1:]) + "gone\n")
    (root / "ImageSets/Main/train.txt").unlink()
    result = check(lanner, tmp_path / "data")
    assert counts(result) == {"train": (19, 38), "val": (4, 8)}
    assert result.diagnostic("outside-splits")["examples"][0]["file"].endswith("train0.xml")
    assert result.diagnostic("missing-image")["examples"][0]["line"] == 24


def test_voc_sizes_taken_for_corners_are_refused(lanner, tmp_path):
    made = [Scene(s.split, s.stem, [(n, x, y, r - x, b - y) for n, x, y, r, b in s.objects]) for s in scenes()]
    root = write_voc(tmp_path / "data", made)
    assert check(lanner, root, expect=1).diagnostic("wrong-box-format")["help"].startswith("add --box-format xywh")


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("<xmin>", "<xmin>px", "bad-record"),
        ("<name>cat", "<name>", "bad-record"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>', "bad-xml"),
        ("<annotation>", "<annotation>" + "<a>" * 10_000 + "</a>" * 10_000, "over-limit"),
    ],
    ids=["number", "name", "entity", "nesting"],
)
def test_voc_faults(lanner, tmp_path, old, new, code):
    file = write_voc(tmp_path / "data", scenes()) / "Annotations/val0.xml"
    put(file, file.read_text().replace(old, new))
    assert check(lanner, tmp_path / "data", expect=1).diagnostic(code)["examples"][0]["file"].endswith("val0.xml")


def test_voc_instance_pictures_give_masks(lanner, tmp_path):
    root = write_voc(tmp_path / "data", scenes())
    (root / "SegmentationObject").mkdir()
    for scene in scenes():
        values = instance_values(scene)
        values[0] = 255
        with_palette(values).save(root / "SegmentationObject" / f"{scene.stem}.png")
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (expected(scenes()), [])
    assert all(coco_mask.toBbox(item["segmentation"]).tolist() == item["bbox"] for item in found.annotations)


def test_labelme_shapes(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", scenes())
    ring = np.full((10, 12), 255, np.uint8)
    ring[3:6, 3:6] = 0
    png = io.BytesIO()
    Image.fromarray(ring).save(png, "PNG")
    shapes = [
        shape("cat", "rectangle", [[30, 20], [10, 5]]),
        shape("cat", "circle", [[50, 30], [56, 38]]),
        shape("dog", "polygon", [[1, 1], [9, 1], [5, 7]], group_id=0),
        shape("dog", None, [[21, 1], [29, 1], [25, 9]], group_id=0),
        shape("cat", "mask", [[70, 40], [81, 49]], mask=base64.b64encode(png.getvalue()).decode(), group_id=0),
        shape("cat", "circle", [[5, 5], [5, 5]]),
        shape("cat", "point", [[5, 5]]),
        shape("cat", "linestrip", [[1, 1], [9, 1], [5, 7]]),
        shape("__ignore__", "rectangle", [[0, 50], [20, 60]]),
    ]
    put(root / "val/val0.json", labelme_document("val0", shapes, imagePath="..\\old\\val0.jpg"))
    found = read(lanner, root)
    items = [item for item in found.annotations if item["file"].stem == "val0"]
    assert [item["bbox"] for item in items[:4]] == [[10, 5, 20, 15], [40, 20, 20, 20], [1, 1, 28, 8], [70, 40, 12, 10]]
    assert items[1]["area"] == pytest.approx(np.pi * 100, rel=0.01)
    assert len(items[2]["segmentation"]) == 2
    assert (bitmap(items[3])[40:50, 70:82] == ring // 255).all()
    assert [(item["name"], item["iscrowd"]) for item in items[4:]] == [("cat", 1), ("dog", 1)]
    assert {found.result.diagnostic(code)["count"] for code in ("skipped-shape", "loose-point", "zero-area-box")} == {1}


def test_labelme_points_that_are_no_numbers_and_names_with_control_characters(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", scenes())
    shapes = [shape("cat", "rectangle", [[None, 20], [10, 5]]), shape("dog\0", "rectangle", [[30, 20], [10, 5]])]
    put(root / "val/val0.json", labelme_document("val0", shapes))
    result = check(lanner, root)
    assert (result.json["classes"], set(result.codes)) == (["cat", "dog"], {"non-finite-box", "class-name-spacing"})


def test_labelme_embedded_images(lanner, tmp_path):
    root = write_labelme(tmp_path / "data", scenes())
    for scene in scenes()[:2]:
        image = root / f"train/{scene.stem}.jpg"
        shapes = [shape(name, "rectangle", [[x1, y1], [x2, y2]]) for name, x1, y1, x2, y2 in scene.objects]
        embedded = base64.b64encode(image.read_bytes()).decode()
        put(image.with_suffix(".json"), labelme_document(scene.stem, shapes, imageData=embedded))
        image.unlink()
    picture(root / "train/train1.jpg", (48, 32))
    found = read(lanner, root)
    assert (found.objects, found.result.codes) == (expected(scenes()), ["embedded-image-differs"])
    assert Image.open(found.folder / "train/train1.jpg").size == SIZE


@pytest.mark.parametrize("kind", ["palette", "deep", "colour"])
def test_mask_pictures_of_every_kind(lanner, tmp_path, kind):
    made = scenes(names=["object"], counts=[("train", 10)])
    (tmp_path / "data/PedMasks").mkdir(parents=True)
    for scene in made:
        picture(tmp_path / "data/PNGImages" / f"{scene.stem}.png")
        put(tmp_path / "data/Annotation" / f"{scene.stem}.txt", "# not YOLO rows")
        values = instance_values(scene)
        image = {
            "palette": with_palette(values),
            "deep": Image.fromarray(values.astype(np.uint16) + 1000 * (values > 0).astype(np.uint16)),
            "colour": Image.fromarray(np.array([[0, 0, 0], [0, 9, 0], [9, 0, 0]], np.uint8)[values]),
        }[kind]
        image.save(tmp_path / "data/PedMasks" / f"{scene.stem}_mask.png")
    found = read(lanner, tmp_path / "data")
    assert (found.objects, found.result.codes) == (expected(made), ["unused-labels"])


def test_smoothed_and_two_colour_masks(lanner, tmp_path):
    root = write_masks(tmp_path / "data", scenes())
    binary = Image.fromarray((instance_values(scenes()[0]) > 0).astype(np.uint8) * 255)
    binary.save(root / "train/masks/train0.png")
    assert check(lanner, root).codes == ["merged-instances"]
    binary.resize((61, 41), Image.Resampling.BILINEAR).resize(SIZE, Image.Resampling.BILINEAR).save(
        root / "val/masks/val0.png"
    )
    assert check(lanner, root, expect=1).diagnostic("smoothed-mask")["examples"][0]["file"].endswith("val0.png")
