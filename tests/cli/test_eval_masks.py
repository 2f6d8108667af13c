"""Polygon filling, RLE and mask AP, against pycocotools."""

import json
import random
import subprocess

import numpy as np
import pytest
from pycocotools import mask as masks
from test_eval_results import assert_agrees, hit, mean_precision, one_object, oracle, random_case

import lanner as package

SQUARE = [[10, 20, 50, 20, 50, 70, 10, 70]]
SIZED = {"images": [{"id": 1, "width": 60, "height": 80}]}


def filled(polygons, height, width):
    rle = masks.merge(masks.frPyObjects(polygons, height, width))
    return rle | {"counts": rle["counts"].decode()}


def test_polygons_fill_pixel_for_pixel(program_in):
    """Few decimals put vertices exactly between the points of COCO's grid. Outlines cross themselves and the border."""
    rng = random.Random(0)
    cases = []
    for index in range(3000):
        side = rng.choice([3, 20, 90, 700])
        size = [rng.randint(1, side), rng.randint(1, side)]
        parts = [
            [round(rng.uniform(-0.3, 1.3) * side, index % 4) for _ in range(2 * rng.randint(3, 9))]
            for _ in range(rng.randint(1, 3))
        ]
        parts[0] += parts[0][-2:] * (index % 2)
        cases.append({"size": size, "polygons": parts})
    ours = json.loads(
        subprocess.check_output([program_in(name="mask_fixture").path], input=json.dumps(cases), text=True)
    )
    for case, both in zip(cases, ours, strict=True):
        assert both == [filled(case["polygons"], *case["size"])] * 2, case


def test_real_results(lanner, shared_data):
    truth = shared_data / "coco-results" / "instances_val2014_100.json"
    results = shared_data / "coco-results" / "instances_val2014_fakesegm100_results.json"
    document = lanner.json("eval", "--truth", truth, "--results", results, "--iou-type", "segm")
    assert_agrees(document, oracle(json.loads(truth.read_text()), json.loads(results.read_text()), kind="segm"))
    assert document["metrics"]["segm"]["AP"] == pytest.approx(0.31954528, abs=1e-6)


def masked_case(seed, most_objects=12):
    """The boxes' case, with a corner cut off each box. Crowds have plain runs, and results have boxes for odd seeds."""
    truth, results = random_case(seed, most_objects)

    def outline(x, y, w, h):
        return [[x, y, x + w, y, x + w, y + h / 2, x + w / 2, y + h, x, y + h]]

    for image in truth["images"]:
        image.update(width=170, height=150)
    for one in truth["annotations"]:
        one["segmentation"] = outline(*one["bbox"])
        if one["iscrowd"]:
            pixels = masks.decode(filled(one["segmentation"], 150, 170)).flatten("F")
            changes = np.flatnonzero(np.diff(pixels, prepend=0, append=2))
            one["segmentation"] = {"size": [150, 170], "counts": np.diff(changes, prepend=0).tolist()}
    for one in results:
        one["segmentation"] = filled(outline(*(one["bbox"] if seed % 2 else one.pop("bbox"))), 150, 170)
    return truth, results


@pytest.mark.parametrize("seed", range(20))
def test_random_cases(write_pair, seed):
    truth, results = masked_case(seed)
    assert_agrees(package.evaluate(**write_pair(truth, results), iou_type="segm"), oracle(truth, results, kind="segm"))


def test_crowded_images_get_a_second_figure(evaluate):
    truth, results = masked_case(2, most_objects=150)
    raised = evaluate(truth, results, "--iou-type", "segm").json["details"]["segm"]["raised_cap"]
    precision = oracle(truth, results, raised["detections"], "segm").eval["precision"]
    assert raised["AP"] == pytest.approx(mean_precision(precision[..., 0, -1]), abs=1e-9)


@pytest.mark.parametrize(
    ("truth", "results", "ap", "codes"),
    [
        (one_object(segmentation=SQUARE, id=0) | SIZED, [hit(segmentation=SQUARE, bbox=None)], 1, []),
        (one_object(segmentation=[[1, 2, 3, 4], *SQUARE]) | SIZED, [hit(segmentation=SQUARE)], 1, []),
        (one_object(segmentation=filled(SQUARE, 80, 60)), [hit(segmentation=SQUARE)], 1, []),
        (one_object(segmentation=SQUARE) | SIZED, [], 0, ["no-detections"]),
        (one_object(segmentation=SQUARE) | SIZED, [hit(segmentation=[[0, 0, 1e300, -1e300, 0, 5]])], 0, ["no-matches"]),
        (
            one_object(segmentation=[]) | SIZED,
            [hit(segmentation=SQUARE)],
            None,
            ["truth-without-mask", "nothing-to-find"],
        ),
    ],
)
def test_odd_but_readable_input(evaluate, truth, results, ap, codes):
    result = evaluate(truth, results, "--iou-type", "segm")
    assert (result.json["metrics"]["segm"]["AP"], result.codes) == (ap, codes)


@pytest.mark.parametrize(
    ("images", "segmentation", "hint"),
    [
        (SIZED, None, "leave --iou-type out"),
        ({}, SQUARE, "no width and height"),
        (SIZED, filled(SQUARE, 60, 80), "is 80x60, but its image is 60x80"),
        (SIZED, {"size": [80, 60], "counts": [5, 5]}, "add up to its size"),
        (SIZED, {"size": [80, 60], "counts": "?!"}, "add up to its size"),
        (SIZED, SQUARE[0], "list of polygons"),
        ({"images": [{"id": 1, "width": 1e9, "height": 5}]}, SQUARE, "65,535"),
    ],
)
def test_bad_masks_are_refused(evaluate, images, segmentation, hint):
    result = evaluate(
        one_object(segmentation=SQUARE) | images, [hit(segmentation=segmentation)], "--iou-type", "segm", expect=1
    )
    assert result.codes == ["bad-record"]
    assert hint in result.stderr
