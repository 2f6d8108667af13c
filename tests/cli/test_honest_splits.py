"""Nothing is judged on what it was trained on, or on labels that a model drafted."""

import json
import shutil

import numpy as np
import pytest
from blobs import QUICK, write_blobs
from few_scenes import excerpts
from made_data import check, counts, put, scenes, write_yolo
from PIL import Image, ImageOps
from test_check_joined import copies_of, made_split, photo, place


def left_out(result):
    examples = result.diagnostic("leak-left-out")["examples"] if "leak-left-out" in result.codes else []
    return {one["file"].rsplit("/")[-1].removesuffix(".jpg") for one in examples}


def test_copies_of_judged_pictures_are_not_trained_on(lanner, tmp_path):
    root = tmp_path / "data"
    for seed in range(16):
        place(root, f"{'train' if seed < 12 else 'val' if seed < 15 else 'test'}/photo{seed}", *photo(seed))
    for index, copy in enumerate(copies_of(*photo(12))):
        place(root, f"train/copy{index}", *copy)
    place(root, "train/same", *photo(13))
    place(root, "train/tested", *photo(15))
    result = check(lanner, root)
    assert left_out(result) == {"same", "tested", *(f"copy{index}" for index in range(5))}
    assert "is like test/photo15.jpg of test" in excerpts(result, "leak-left-out")
    splits, _ = made_split(lanner, root)
    assert (set(splits["train"]), len(splits["val"])) == ({f"train/photo{seed}.jpg" for seed in range(12)}, 3)


def test_of_a_video_only_the_frames_next_to_val_are_left_out(lanner, tmp_path):
    for frame in range(30):
        place(tmp_path / "data", f"{'train' if frame < 24 else 'val'}/frame{frame}", *photo(0, shift=4 * frame))
    assert {"frame23"} <= left_out(check(lanner, "data")) <= {f"frame{frame}" for frame in range(18, 24)}


@pytest.mark.parametrize("count", [12, 60])
def test_a_fixed_cameras_pictures_of_other_objects_are_no_copies(lanner, tmp_path, count):
    for index in range(count):
        image, x, y = photo(0)[0], 10 + 38 * (index % 8), 10 + 28 * (index // 8)
        image.paste("white", (x, y, x + 6, y + 6))
        place(tmp_path / "data", f"{'train' if index % 4 else 'val'}/{index}", image, [("cat", x, y, x + 6, y + 6)])
    place(tmp_path / "data", "val/again", image.resize((160, 120)), [("cat", x / 2, y / 2, x / 2 + 3, y / 2 + 3)])
    result = check(lanner, "data")
    assert left_out(result) <= {str(count - 1)}
    assert counts(result)["train"][0] >= 3 * count // 4 - 1


def test_roboflows_namesakes_are_copies_only_if_they_look_it(lanner, tmp_path):
    for seed in range(6):
        place(tmp_path / "data", f"train/{seed}_jpg.rf.a", *photo(seed))
    place(tmp_path / "data", "valid/0_jpg.rf.b", photo(0)[0].rotate(6), [("cat", 1, 1, 50, 50)])
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)).resize((320, 240))
    place(tmp_path / "data", "valid/1_jpg.rf.b", noise, [("cat", 1, 1, 50, 50)])
    assert left_out(check(lanner, "data")) == {"0_jpg.rf.a"}


def test_a_val_split_that_is_train_gives_way_to_a_made_one(lanner, tmp_path):
    root = write_yolo(tmp_path / "data", scenes(counts=[("train", 20)]))
    put(root / "data.yaml", "train: images/train\nval: images/train\ntest: images/train\nnames: [cat, dog]")
    splits, result = made_split(lanner, root)
    assert (len(splits["train"]), len(splits["val"]), set(splits["train"]) & set(splits["val"])) == (16, 4, set())
    assert result.diagnostic("val-repeats-train")["count"] == 20
    assert lanner.json("train", root, "--out", "run", "--steps", 2, "--extend")["steps"] == 2
    shutil.copytree(root, tmp_path / "copy")
    assert [lanner.json("eval", "run", data)["images"] for data in ("data", "copy")] == [4, 4]


@pytest.fixture(scope="module")
def small_run(program_in):
    """On 20 images with no val split, in `data`. `photos` has 10 others, named as those are."""
    lanner = program_in()
    write_blobs(lanner.folder / "data", splits=(("train", 20),))
    for file in write_blobs(lanner.folder / "photos", splits=(("train", 10),)).rglob("*.jpg"):
        noise = np.random.default_rng(int(file.stem)).integers(0, 256, (6, 8, 3), np.uint8)
        Image.blend(ImageOps.invert(Image.open(file)), Image.fromarray(noise).resize((96, 72)), 0.7).save(file)
    lanner("train", "data", "--out", "run", "--model", "faster-rcnn-lite", *QUICK, "--steps", 1)
    return lanner.folder


def test_eval_knows_the_runs_pictures_by_their_content(small_run, lanner, tmp_path):
    def judged(data, *options):
        result = lanner("eval", small_run / "run", data, "--json", *options)
        return sorted(one["file"].rsplit("/")[-1] for one in result.json["per_image"]), result

    val = [name.rsplit("/")[-1] for name in json.loads((small_run / "run/dataset.json").read_text())["splits"]["val"]]
    assert len(judged(small_run / "photos")[0]) == 10
    renamed = shutil.copytree(small_run / "data", tmp_path / "renamed")
    for file in list(renamed.glob("train/*/*")):
        file.rename(file.with_name(f"x{file.name}"))
    assert judged(renamed)[0] == sorted(f"x{name}" for name in val)
    shutil.copytree(small_run / "photos", renamed, dirs_exist_ok=True)
    names, result = judged(renamed)
    assert (len(names), result.diagnostic("seen-images-left-out")["count"]) == (10 + len(val), 20 - len(val))
    assert len(judged(renamed, "--split", "train")[0]) == 30


def correct(drafts, name, stem):
    """Gives one picture a single other box, as a labelling tool saves it."""
    if name == "coco":
        document = json.loads((file := drafts / "annotations/instances_train.json").read_text())
        own = next(image["id"] for image in document["images"] if image["file_name"] == f"{stem}.jpg")
        first = next(one for one in document["annotations"] if one["image_id"] == own)
        others = [one for one in document["annotations"] if one["image_id"] != own]
        put(file, document | {"annotations": [*others, first | {"bbox": [20, 20, 31, 33]}]})
    elif name == "labelme":
        document = json.loads((file := drafts / f"{stem}.json").read_text())
        put(file, document | {"version": "5.5.0", "shapes": [document["shapes"][0] | {"points": [[20, 20], [51, 53]]}]})
    elif name == "voc":
        text = (file := drafts / f"Annotations/{stem}.xml").read_text()
        box = "<bndbox><xmin>20</xmin><ymin>20</ymin><xmax>51</xmax><ymax>53</ymax></bndbox>"
        put(file, f"{text.split('<object>')[0]}<object><name>red</name>{box}</object></annotation>")
    else:
        put(drafts / f"labels/train/{stem}.txt", "0 0.4 0.4 0.3 0.3")


@pytest.mark.parametrize("name", ["labelme", "coco", "voc", "yolo"])
def test_only_corrected_drafts_are_set_aside(small_run, lanner, tmp_path, name):
    def made(data):
        result = lanner("plan", data, *QUICK, "--steps", 1, "--max-discard", "50%", "--json")
        return result.diagnostic("made-validation-split")["message"]

    lanner("predict", small_run / "run", small_run / "photos", "--out", "drafts", "--labels", name, "--threshold", 0)
    drafts = tmp_path / "drafts/labelled"
    for stem in 3, 7:
        correct(drafts, name, stem)
    splits, result = made_split(lanner, drafts, "--class-map", "red=blob,green=blob")
    assert [file.rsplit("/")[-1] for file in splits["val"]] in (["3.jpg"], ["7.jpg"])
    assert "none of the 8 uncorrected drafts" in result.diagnostic("made-validation-split")["message"]
    if name == "labelme":
        lanner("convert", drafts, "--to", "yolo", "--out", "converted")
        next(drafts.glob("*.lanner-drafts")).unlink()
        for data in "converted", drafts:
            assert "none of the 8 uncorrected drafts" in made(data)
        put(drafts / "a.lanner-drafts", "{")
        assert "bad-drafts" in check(lanner, drafts, expect=1).codes
