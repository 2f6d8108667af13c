"""What a loaded model takes in Python, and what can be done with its results and with a dataset."""

import io
import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

import lanner as package


@pytest.fixture(scope="module")
def folder(run_of):
    return run_of("mask-rcnn-lite")[0].folder


@pytest.fixture(scope="module")
def model(folder):
    return package.load(folder / "run")


@pytest.fixture
def photo(folder):
    return Image.open(folder / "data/val/images/0.jpg")


def numbers_of(found):
    assert len(found) > 0
    return found.names, found.scores.tolist(), found.boxes.tolist(), found.masks.tobytes()


def test_one_picture_gives_one_result_by_every_route(model, folder, photo, lanner, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    photo.resize((800, 600)).save(tmp_path / "large.jpg")
    photo.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=turned)
    photo.quantize(16).save(tmp_path / "palette.png", transparency=3)
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    photo.convert("CMYK").save(tmp_path / "print.jpg")
    photo.convert("LA").save(tmp_path / "grey.png")
    Image.fromarray(np.asarray(photo.getchannel("R")).astype(np.uint16) * 250).save(tmp_path / "deep.png")
    files = sorted(tmp_path.iterdir())
    lanner("predict", folder / "run", *files, "--out", tmp_path / ".found", "--threshold", 0.02, "--no-pictures")
    rows = json.loads((tmp_path / ".found/predictions.json").read_text())
    for file, in_folder in zip(files, model.predict(tmp_path, threshold=0.02), strict=True):
        found = model.predict(str(file), threshold=0.02)
        wanted = [row for row in rows if row["file"] == str(file)]
        assert found.source.file == in_folder.source.file == str(file)
        for own in found, in_folder:
            assert own.scores == pytest.approx([row["score"] for row in wanted], abs=1e-5), file.name
        for own, row in zip(found.to_dicts(), wanted, strict=True):
            assert own.keys() == row.keys()
            assert (coco_mask.decode(own["segmentation"]) != coco_mask.decode(row["segmentation"])).sum() < 9
        pixels = found.source.pixels()
        tensor = torch.tensor(pixels).permute(2, 0, 1)
        for picture in (
            Image.open(file),
            file.read_bytes(),
            io.BytesIO(file.read_bytes()),
            pixels,
            np.asfortranarray(pixels),
            tensor,
            tensor / 255,
            tensor.permute(1, 2, 0),
        ):
            other = model.predict(picture, threshold=0.02)
            assert (other.scores.tolist(), other.boxes.tolist()) == (found.scores.tolist(), found.boxes.tolist()), (
                file.name
            )


def test_lists_and_batches_give_a_result_for_each(model, folder, photo):
    files = [folder / f"data/val/images/{index % 6}.jpg" for index in range(18)]
    alone = [model.predict(file).scores for file in files[:6]] * 3
    batch = np.stack([Image.open(file) for file in files])
    for pictures in files, [photo, *files[1:]], batch, torch.tensor(batch).permute(0, 3, 1, 2):
        for found, wanted in zip(model.predict(pictures), alone, strict=True):
            assert found.scores == pytest.approx(wanted, abs=1e-5)
    assert model.predict([]) == []
    nothing = model.predict(np.zeros((7, 5), np.uint8), threshold=1)
    assert (len(nothing), nothing.boxes.shape, nothing.masks.shape, nothing.polygons) == (0, (0, 4), (0, 7, 5), [])
    assert (nothing.plot().size, nothing.to_dicts(), list(nothing[[]])) == ((5, 7), [], [])


def test_what_is_no_picture_is_refused(model, tmp_path):
    for wrong in np.zeros((3, 64, 64), np.uint8), np.zeros((64, 64, 3)), np.zeros((0, 64, 3), np.uint8), None:
        with pytest.raises(package.UsageError, match="uint8"):
            model.predict(wrong)
    with pytest.raises(package.UsageError, match="normalised"):
        model.predict(torch.randn(3, 64, 64))
    with pytest.raises(package.UsageError, match="stream"):
        model.predict("rtsp://camera/live")
    with pytest.raises(package.UsageError, match="`threshold`"):
        model.predict(np.zeros((9, 9), np.uint8), conf=0.3)
    with pytest.raises(package.RefusedError, match=r"absent\.jpg"):
        model.predict(tmp_path / "absent.jpg")


def test_results_are_indexed_and_converted(model, photo):
    found = model.predict(photo, threshold=0)
    assert len(found) > 2
    sure = found[found.scores >= found.scores[1]]
    assert (
        numbers_of(sure)
        == numbers_of(found[:2])
        == numbers_of(found[[0, 1]])
        == numbers_of(pickle.loads(pickle.dumps(sure)))
    )
    assert [(one.name, one.score) for one in found] == list(zip(found.names, found.scores, strict=True))
    assert found[-1].box.tolist() == found.boxes[-1].tolist()
    row = sure.to_coco(7)[0]
    assert (row["image_id"], row["category_id"]) == (7, 0)
    assert np.add(row["bbox"], [0, 0, *row["bbox"][:2]]) == pytest.approx(found.boxes[0])
    assert (coco_mask.decode(json.loads(json.dumps(row))["segmentation"]) == found.masks[0]).all()
    filled = Image.new("1", photo.size)
    ImageDraw.Draw(filled).polygon((sure.polygons[0][0] - 0.5).ravel().tolist(), 1)
    assert (filled & found.masks[0]).sum() / (filled | found.masks[0]).sum() > 0.88


def test_objects_are_chosen_by_their_names(model, photo):
    found = model.predict(photo, threshold=0, row_per_class=True)
    names = list(found.names)
    assert set(names) == {"red", "green"}
    red, others = found[found.names == "red"], found[found.names != "red"]
    assert (red.names, others.names) == (["red"] * names.count("red"), ["green"] * names.count("green"))
    assert red.boxes.tolist() == [one.box.tolist() for one in found if one.name == "red"]
    assert len(found[(found.names == "red") & (found.scores > red.scores[1])]) == 1
    assert len(found[found.names == "cat"]) == len(found[:0][found[:0].names == "red"]) == 0
    assert json.loads(json.dumps(found.names)) == names
    for wrong in found.names == ["red"], "red":
        with pytest.raises(TypeError, match="isin"):
            found[wrong]


def test_results_go_to_pandas_and_supervision(folder, in_pypi_python):
    code = f"""
import lanner, supervision
found = lanner.load("{folder}/run").predict("{folder}/data/val/images/0.jpg", threshold=0)
table, theirs = found.to_pandas(), found.to_supervision()
assert table["class"].tolist() == theirs["class_name"].tolist() == found.names
assert (table[["x1", "y1", "x2", "y2"]].to_numpy() == theirs.xyxy).all()
assert (theirs.area == found.masks.sum((1, 2))).all()
print(len(table), len(found[:0].to_supervision()), len(found[:0].to_pandas()))
"""
    count, *empty = map(int, in_pypi_python("-c", code).split())
    assert (count > 0, empty) == (True, [0, 0])


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_drawing_replaces_only_a_drawing(model, photo, tmp_path, suffix):
    found, file = model.predict(photo), tmp_path / f"drawn{suffix}"
    found[:0].save(file)
    found.save(file)
    Image.open(file).verify()
    assert np.abs(np.asarray(Image.open(file), int) - found.plot()).mean() < 4
    assert (np.asarray(found.plot()) != np.asarray(photo)).any(2)[found.masks[0]].all()
    photo.save(file)
    with pytest.raises(package.RefusedError, match="has changed since"):
        found.save(file)


def test_a_dataset_shows_its_labels(folder):
    dataset = package.Dataset(folder / "data", class_map={"green": "lime"})
    assert (dataset.format, dataset.classes, len(dataset)) == ("yolo", ["red", "lime"], 30)
    assert {name: len(part) for name, part in dataset.splits.items()} == {"train": 24, "val": 6}
    for labelled in dataset["val"]:
        pixels = labelled.source.pixels()
        bright = pixels[..., labelled.labels[0]] > 150
        assert (bright & labelled.masks[0]).sum() / (bright | labelled.masks[0]).sum() > 0.9
    assert dataset[-1]._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(IndexError):
        dataset[30]
