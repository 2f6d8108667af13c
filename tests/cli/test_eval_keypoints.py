"""Keypoint AP of results files, against pycocotools."""

import copy
import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from test_eval_results import mean_precision

import lanner as package

NAMES = ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]
PAIRED = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
PERSON = ["nose", *(f"{side}_{part}" for part in PAIRED for side in ("left", "right"))]


def oracle(truth, results, sigmas=None, cap=20):
    coco = COCO()
    coco.dataset = copy.deepcopy(truth) | {"info": {}}
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "keypoints")
    evaluation.params.maxDets = [cap]
    if sigmas is not None:
        evaluation.params.kpt_oks_sigmas = np.array(sigmas)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def assert_agrees(document, evaluation):
    expected = {name: None if value < 0 else value for name, value in zip(NAMES, evaluation.stats, strict=True)}
    figures = document["metrics"]["keypoints"]
    assert {name: figures[name] for name in NAMES} == pytest.approx(expected, abs=1e-9)
    assert figures["APs"] is figures["ARs"] is figures["AR100"] is None
    for index, row in enumerate(document["details"]["keypoints"]["classes"]):
        assert row["AP"] == pytest.approx(mean_precision(evaluation.eval["precision"][:, :, index, 0]), abs=1e-9)


def random_case(seed, names, most_objects=8):
    """Some objects are crowds and some have no point. Results have boxes for odd seeds, which decide their size."""
    rng = random.Random(seed)
    images, categories = rng.sample(range(1000), rng.randint(2, 6)), rng.sample(range(90), rng.randint(1, 2))
    annotations, results = [], []

    def random_object():
        x, y, w, h = [round(rng.uniform(*bounds), 2) for bounds in ((0, 300), (0, 300), (10, 200), (10, 200))]
        return [x, y, w, h], [(round(rng.uniform(x, x + w)), round(rng.uniform(y, y + h))) for _ in names]

    def detect(image, category, box, points):
        spread = rng.choice([0.01, 0.03, 0.06, 0.1]) * (box[2] * box[3]) ** 0.5
        numbers = [round(n, 2) for x, y in points for n in (rng.gauss(x, spread), rng.gauss(y, spread), rng.random())]
        row = {"image_id": image, "category_id": category, "keypoints": numbers, "score": round(rng.random(), 2)}
        results.append(row | ({"bbox": box} if seed % 2 else {}))

    for image in images:
        for _ in range(most_objects if image == images[0] else rng.choice([0, 2, most_objects])):
            (box, points), category = random_object(), rng.choice(categories)
            states = rng.choices([0, 1, 2], k=len(names)) if rng.random() < 0.8 else [0] * len(names)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": category,
                    "bbox": box,
                    "area": box[2] * box[3] * rng.uniform(0.3, 0.9),
                    "iscrowd": int(rng.random() < 0.1),
                    "keypoints": [n for point, v in zip(points, states, strict=True) for n in (*point, v)],
                    "num_keypoints": len(states) - states.count(0),
                }
            )
            for _ in range(rng.randint(0, 3)):
                detect(image, category, box, points)
        for _ in range(rng.choice([1, 5, 40])):
            detect(image, rng.choice(categories), *random_object())
    rng.shuffle(results)
    return {
        "images": [{"id": image} for image in images],
        "categories": [{"id": category, "name": f"class {category}", "keypoints": names} for category in categories],
        "annotations": annotations,
    }, results


@pytest.mark.parametrize("seed", range(24))
def test_random_cases(write_pair, seed):
    """People have COCO's sigmas, and other points the file's or 0.05."""
    names, sigmas = [(PERSON, None), (["a", "b", "c"], [0.05] * 3), (["a", "b"], [0.03, 0.11])][seed % 3]
    truth, results = random_case(seed, names)
    for category in truth["categories"] if seed % 3 == 2 else []:
        category["sigmas"] = sigmas
    document = package.evaluate(**write_pair(truth, results), iou_type="keypoints")
    assert_agrees(document, oracle(truth, results, sigmas))
    assert document["details"]["keypoints"]["area"] == "the labels' own area"


def test_crowded_images_get_a_second_figure(evaluate):
    truth, results = random_case(1, PERSON, most_objects=70)
    result = evaluate(truth, results, "--iou-type", "keypoints")
    assert_agrees(result.json, oracle(truth, results))
    raised = result.json["details"]["keypoints"]["raised_cap"]
    precision = oracle(truth, results, cap=raised["detections"]).eval["precision"]
    assert raised["AP"] == pytest.approx(mean_precision(precision[..., 0, 0]), abs=1e-9)
    assert "count only 20" in result.stderr


def gauges(offsets, **category):
    """An image for each offset by which the tip is missed. No label states an area, and the last has no hub."""
    rows = [{"image_id": i, "category_id": 1, "bbox": [0, 0, 100, 100]} for i in range(len(offsets))]
    truth = {
        "images": [{"id": row["image_id"]} for row in rows],
        "categories": [{"id": 1, "name": "gauge", "keypoints": ["hub", "tip"]} | category],
        "annotations": [row | {"keypoints": [50, 50, 0 if row is rows[-1] else 1, 20, 10, 2]} for row in rows],
    }
    found = [
        row | {"keypoints": [50, 51, 1, 20 + dx, 10, 1], "score": 0.9} for row, dx in zip(rows, offsets, strict=True)
    ]
    return truth, found


def test_errors_are_in_pixels_and_of_bad_points_too(evaluate, lanner):
    truth, results = gauges([2, 60, 70])
    weaker = [row | {"keypoints": [50, 50, 1, 20, 10, 1], "score": 0.1} for row in results]
    details = evaluate(truth, weaker + results, "--iou-type", "keypoints").json["details"]["keypoints"]
    assert details["classes"][0]["points"] == [
        {"name": "hub", "sigma": 0.05, "matched": 2, "median_error_pixels": 1},
        {"name": "tip", "sigma": 0.05, "matched": 3, "median_error_pixels": 60},
    ]
    assert details["median_error_pixels"] == 2
    files = "--truth", "truth.json", "--results", "results.json"
    text = lanner("eval", *files, "--iou-type", "keypoints", "--report", "page.html").stdout
    assert "sigma 0.05 for each point, on 0.53 of the box's area" in text
    assert "gauge: tip" in text
    assert "gauge: tip" in (lanner.folder / "page.html").read_text()


def test_a_missing_area_is_a_share_of_the_box(evaluate):
    truth, results = gauges([2, 5, 8, 3])
    document = evaluate(truth, results, "--iou-type", "keypoints").json
    for number, one in enumerate(truth["annotations"], 1):
        one.update(id=number, area=5300, iscrowd=0, num_keypoints=2)
    assert_agrees(document, oracle(truth, results, [0.05] * 2))


def test_a_class_without_points_is_not_judged(evaluate):
    truth, results = gauges([0])
    truth["categories"].append({"id": 2, "name": "pipe"})
    truth["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [0, 0, 9, 9]})
    results.append({"image_id": 0, "category_id": 2, "bbox": [0, 0, 9, 9], "score": 1, "keypoints": []})
    classes = evaluate(truth, results, "--iou-type", "keypoints").json["details"]["keypoints"]["classes"]
    assert [one["AP"] for one in classes] == [1, None]


@pytest.mark.parametrize(
    ("side", "change", "hint"),
    [
        (1, {"keypoints": None}, "leave --iou-type out"),
        (1, {"keypoints": [1, 2, 3, 4]}, "has 4 numbers, but the 2 points of gauge need 6"),
        (1, {"keypoints": [1, 2, 3, 4, "x", 6]}, "finite"),
        (0, {"keypoints": [1, 2, 2]}, "has 3 numbers"),
    ],
)
def test_bad_points_are_refused(evaluate, side, change, hint):
    truth, results = gauges([0])
    (truth["annotations"], results)[side][0].update(change)
    result = evaluate(truth, results, "--iou-type", "keypoints", expect=1)
    assert result.codes == ["bad-record"]
    assert hint in result.stderr


def test_sigmas_that_do_not_fit_are_refused(evaluate):
    assert "sigmas" in evaluate(*gauges([0], sigmas=[0.1]), "--iou-type", "keypoints", expect=1).stderr
