"""Instance segmentation, as a user does it."""

import json
from pathlib import Path

import numpy as np
import pytest
from blobs import QUICK, write_blobs
from PIL import Image
from pycocotools import mask as masks
from test_eval_results import assert_agrees, oracle


@pytest.fixture(scope="module", params=["mask-rcnn-lite", "solov2-lite", "condinst-lite"])
def trained(request, run_of):
    return run_of(request.param)


def test_it_learns_masks(trained):
    lanner, report = trained
    assert report["metrics"]["segm"]["AP50"] > 0.8
    assert report["recoveries"] == []
    assert "mask_AP50" in (lanner.folder / "run" / "metrics.csv").read_text()
    assert "\nMasks\n" in lanner("eval", "run", "data").stdout


def test_pycocotools_scores_its_predictions_as_eval_does(trained):
    lanner, _ = trained
    lanner("convert", "data", "--to", "coco", "--out", "coco")
    lanner("predict", "run", "coco/val", "--out", "all", "--threshold", 0, "--no-pictures", "--row-per-class")
    truth = json.loads((lanner.folder / "coco/annotations/instances_val.json").read_text())
    ids = {image["file_name"]: image["id"] for image in truth["images"]}
    results = [
        {
            "image_id": ids[Path(row["file"]).name],
            "category_id": row["class_id"],
            "score": row["score"],
            "segmentation": row["segmentation"],
        }
        for row in json.loads((lanner.folder / "all/predictions.json").read_text())
    ]
    assert_agrees(lanner.json("eval", "run", "coco"), oracle(truth, results, kind="segm"))


def test_masks_are_drawn_where_their_runs_say(trained):
    lanner, _ = trained
    lanner("predict", "run", "data/val/images/0.jpg", "--out", "one", "--threshold", 0, "--max-detections", 1)
    [row] = json.loads((lanner.folder / "one/predictions.json").read_text())
    before, after = (np.array(Image.open(lanner.folder / file), int) for file in ("data/val/images/0.jpg", "one/0.jpg"))
    mask, red = masks.decode(row["segmentation"]) > 0, before[..., 0] > 150
    assert (mask & red).sum() / (mask | red).sum() > 0.6
    assert np.median(abs(after - before).sum(2)[mask]) > 50 > np.median(abs(after - before).sum(2)[~mask])
    x, y, width, height = map(round, row["bbox"])
    assert mask[y : y + height, x : x + width].sum() > 0.8 * mask.sum()


def test_the_default_model_follows_the_labels(lanner):
    boxes, outlines = (write_blobs(lanner.folder / str(flag), outlines=flag) for flag in (False, True))
    assert lanner.json("plan", outlines, *QUICK)["recipe"]["model"] == "mask-rcnn-lite"
    assert lanner.json("plan", boxes, *QUICK)["recipe"]["model"] == "faster-rcnn-lite"
    assert lanner.json("plan", boxes, *QUICK, "--task", "masks")["recipe"]["model"] == "mask-rcnn-lite"


def test_a_changed_outline_is_noticed_on_resuming(lanner):
    data = write_blobs(lanner.folder / "data", outlines=True)
    lanner("train", data, "--out", "run", *QUICK, "--steps", 1)
    label = data / "train/labels/0.txt"
    label.write_text(label.read_text().strip() + " 0.5 0.5\n")
    assert lanner("train", data, "--out", "run", "--json", expect=1).codes[-1] == "dataset-changed"
    boxes = write_blobs(lanner.folder / "boxes")
    assert list(lanner.json("eval", "run", boxes)["metrics"]) == ["bbox"]
    assert lanner("eval", "run", boxes, "--iou-type", "segm", "--json", expect=2).codes[-1] == "bad-value"


def test_a_crowded_image_gets_more_than_a_hundred_detections(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 2), ("val", 1)), outlines=True)
    corners = [(x / 16, y / 10) for x in range(15) for y in range(9)]
    rows = "".join(f"0 {x} {y} {x + 0.06} {y} {x} {y + 0.09}\n" for x, y in corners)
    (data / "val/labels/0.txt").write_text(rows)
    result = lanner("train", data, "--out", "run", *QUICK, "--size", 256, "--steps", 1, "--json")
    assert "crowded-images" in result.codes
    for kind in "bbox", "segm":
        details = result.json["details"][kind]
        assert 100 < details["detections"] <= details["raised_cap"]["detections"] == 300
