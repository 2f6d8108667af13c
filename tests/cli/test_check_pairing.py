"""Which picture a label file means."""

import base64
import json
import shutil
from urllib.parse import quote

import pytest
from few_scenes import FEW, edit_all
from made_data import (
    check,
    expected,
    picture,
    put,
    read,
    scenes,
    voc_xml,
    write_coco,
    write_labelme,
    write_voc,
    write_yolo,
    yolo_rows,
)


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
