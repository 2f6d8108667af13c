"""Masks from boxes: `convert --outline`, and `train --task masks` on boxes."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
from blobs import QUICK, label_of, write_blobs
from draws import MIB
from PIL import Image, ImageDraw
from programs import CHECKOUT, PATIENCE, wait_until, work_clock
from published import SAM, published_sam
from pycocotools import mask as coco_masks
from test_memory import peak_of

TRAIN = ("--out", "run", "--model", "solov2-lite", *QUICK, "--steps", 1, "--json")


@pytest.fixture(scope="module")
def sam_file(tmp_path_factory):
    return published_sam(tmp_path_factory.mktemp("sam"))


def give_sam(lanner, file):
    (lanner.folder / "cache" / SAM).parent.mkdir(parents=True)
    (lanner.folder / "cache" / SAM).symlink_to(file)


def write_boxed_diamonds(folder):
    """Pictures of diamonds, labelled by their boxes. The first also has its outline."""
    write_blobs(folder, splits=(("train", 3), ("val", 2)), size=(200, 150), outlines=True)
    for image in sorted(folder.glob("*/images/*"))[1:]:
        name, (x1, y1, x2, y2) = label_of(image)
        row = f"{int(name == 'green')} {(x1 + x2) / 400} {(y1 + y2) / 300} {(x2 - x1) / 200} {(y2 - y1) / 150}\n"
        (image.parents[1] / "labels" / f"{image.stem}.txt").write_text(row)
    return folder


def cached_masks(lanner):
    return sorted(lanner.folder.glob("cache/masks/*/[0-9a-f]*[0-9a-f]"))


def objects_in(folder, split="train"):
    """Each annotation of a COCO dataset, with its picture and its pixels."""
    document = json.loads((folder / f"annotations/instances_{split}.json").read_text())
    for one in document["annotations"]:
        image = document["images"][one["image_id"] - 1]
        runs = one["segmentation"]
        if isinstance(runs, list):
            runs = coco_masks.merge(coco_masks.frPyObjects(runs, image["height"], image["width"]))
        yield one, np.array(Image.open(folder / split / image["file_name"])), coco_masks.decode(runs) > 0


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.fixture(scope="module")
def first(program_in, sam_file):
    lanner = program_in()
    give_sam(lanner, sam_file)
    write_boxed_diamonds(lanner.folder / "data")
    return lanner, lanner("convert", "data", "--outline", "--to", "coco", "--out", "masks", "--json")


@pytest.fixture
def again(first, lanner):
    """With that data and its cached masks, but without SAM."""
    for part in "data", "masks", "cache/masks":
        shutil.copytree(first[0].folder / part, lanner.folder / part)
    return lanner


def test_boxes_get_their_objects_masks_and_a_drawn_one_is_kept(first):
    lanner, result = first
    assert (result.json["outlined"], result.json["task"]) == (4, "masks")
    assert result.diagnostic("model-labelled-masks")["count"] == 4
    lanner("convert", "data", "--to", "coco", "--out", "plain")
    plain = json.loads((lanner.folder / "plain/annotations/instances_train.json").read_text())["annotations"]
    made = list(objects_in(lanner.folder / "masks"))
    assert made[0][0] == plain[0]
    for (one, picture, mask), before in zip(made, plain, strict=True):
        assert one["bbox"] == before["bbox"]
        assert iou(mask, picture.max(2) > 150) > 0.85  # a box has 0.5, and its ellipse 0.64


@pytest.mark.parametrize("form", ["coco", "yolo", "labelme"])
def test_made_masks_stay_marked_in_each_format(again, form):
    again("convert", "masks", "--to", form, "--out", "copy")
    assert again("check", "copy", "--json").diagnostic("model-labelled-masks")["count"] == 4


def test_a_redrawn_mask_is_no_longer_marked_and_a_damaged_list_is_refused(again):
    file = again.folder / "masks/annotations/instances_val.json"
    document = json.loads(file.read_text())
    x, y, w, h = document["annotations"][0]["bbox"]
    document["annotations"][0]["segmentation"] = [[x, y, x + w, y, x + w, y + h, x + w / 4, y + h]]
    file.write_text(json.dumps(document))
    assert again("check", "masks", "--json").diagnostic("model-labelled-masks")["count"] == 3
    next(again.folder.glob("masks/*.lanner-masks")).write_text('{"format_version": 1, "masks": [3]}')
    assert "bad-made-masks" in again("check", "masks", "--json", expect=1).codes


def test_training_takes_the_cached_masks_and_says_whose_they_are(again):
    trained = again("train", "data", *TRAIN)
    assert trained.diagnostic("model-labelled-masks")["count"] == 4
    assert trained.json["details"]["segm"]["objects"] == 2
    assert trained.json["details"]["segm"]["model_labelled"] == 2
    line = "2 of the 2 masks that it is judged on are model-labelled"
    assert line in (again.folder / "run/report.html").read_text()
    assert line in again("train", "data", *TRAIN[:-1]).stdout
    assert line in again("eval", "run").stdout
    assert again.json("eval", "run", "masks")["details"]["segm"]["model_labelled"] == 2
    assert "model-labelled-masks" in again("compare", "run", "run", "--json").codes
    assert again.json("train", "data", *TRAIN, "--steps", 2, "--extend")["steps"] == 2
    assert "model-labelled-masks" in again("eval", "run", "masks", "--json").codes


def test_a_damaged_or_outdated_entry_is_made_again(again, sam_file):
    cached_masks(again)[0].write_text("[]")
    words = ("convert", "data", "--outline", "--to", "coco", "--out", "new", "--json")
    assert again(*words, expect=3).codes[-1] == "download-failed"
    (again.folder / "data/val/labels/0.txt").write_text("0 0.5 0.5 0.9 0.9\n")
    shutil.rmtree(again.folder / "cache/weights", ignore_errors=True)
    give_sam(again, sam_file)
    again(*words)
    assert len(cached_masks(again)) == 5
    assert len(list(objects_in(again.folder / "new"))) == 3


def test_outlining_that_takes_all_the_time_leaves_some_to_train(lanner, sam_file):
    give_sam(lanner, sam_file)
    write_boxed_diamonds(lanner.folder / "data")
    crowd = "".join(f"0 {x / 16} {y / 16} 0.1 0.1\n" for x in range(1, 16) for y in range(1, 16))
    for index in 0, 1:
        (lanner.folder / f"data/val/labels/{index}.txt").write_text(crowd)
    lanner.env |= work_clock(1e-4)
    words = ("train", "data", "--model", "solov2-lite", *QUICK, "--time", "100s", "--json")
    late = lanner(*words, "--out", "late")
    assert "cached" in late.diagnostic("outlined-past-time")["help"]
    assert late.json["steps"] > 0
    assert "outlined-past-time" not in lanner(*words, "--out", "again").codes


def test_a_stop_keeps_what_is_done_and_ranks_share_the_rest(lanner, first, sam_file):
    give_sam(lanner, sam_file)
    write_boxed_diamonds(lanner.folder / "data")
    with lanner.start("train", "data", *TRAIN, "--threads", 1) as process:
        wait_until(lambda: cached_masks(lanner), process)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 75
    done = {file: file.stat().st_mtime_ns for file in cached_masks(lanner)}
    words = [CHECKOUT / ".toolchain/build/bin/mpiexec", "-n", 2, lanner.path, "train", "data", *TRAIN]
    subprocess.run(list(map(str, words)), cwd=lanner.folder, env=lanner.env, timeout=PATIENCE, check=True)
    assert all(file.stat().st_mtime_ns == time for file, time in done.items())
    assert [file.name for file in cached_masks(lanner)] == [file.name for file in cached_masks(first[0])]


def test_small_things_in_a_large_picture_within_a_budget(lanner, sam_file):
    give_sam(lanner, sam_file)
    picture = Image.new("RGB", (4000, 3000), (30, 30, 30))
    ImageDraw.Draw(picture).polygon([(3010, 200), (3049, 239), (3000, 239)], fill="red")
    ImageDraw.Draw(picture).ellipse((500, 1000, 2100, 2600), outline="lime", width=300)
    (lanner.folder / "data").mkdir()
    picture.save(lanner.folder / "data/0.jpg", quality=95)
    boxes = {"speck": [[3000, 200], [3050, 240]], "ring": [[500, 1000], [2100, 2600]]}
    shapes = [{"label": name, "shape_type": "rectangle", "points": box} for name, box in boxes.items()]
    (lanner.folder / "data/0.json").write_text(json.dumps({"imagePath": "0.jpg", "shapes": shapes}))
    words = ("convert", "data", "--outline", "--to", "coco", "--out", "masks", "--memory")
    assert "SAM" in lanner(*words, "256MiB", "--json", expect=3).diagnostic("not-enough-memory")["message"]
    assert peak_of(lanner, *words, "480MiB") <= 480 * MIB
    for channel, (_, pixels, mask) in enumerate(objects_in(lanner.folder / "masks")):
        assert iou(mask, pixels[..., channel] > 150) > 0.8


def test_without_sam_a_plan_says_what_waits_and_a_run_what_to_fetch(lanner):
    data = write_blobs(lanner.folder / "data")
    assert "11 pictures" in " ".join(lanner.json("plan", data, "--task", "masks", *QUICK)["reasons"])
    assert lanner("check", data, "--task", "masks", "--json").diagnostic("boxes-to-outline")["count"] == 11
    assert "sam2.1" in lanner("train", data, *TRAIN, expect=3).diagnostic("download-failed")["help"]
    assert lanner("train", data, *TRAIN, "--views", 2, expect=2).codes[-1] == "not-supported"


def test_options_that_would_lose_the_masks_are_refused(lanner):
    words = ("convert", write_blobs(lanner.folder / "data"), "--out", "new", "--json")
    for more in ("--to", "voc"), ("--to", "coco", "--task", "boxes"):
        assert lanner(*words, "--outline", *more, expect=2).codes == ["bad-data-option"]
    assert "--outline" in lanner(*words, "--to", "coco", "--task", "masks", expect=1).diagnostic("no-masks")["help"]
