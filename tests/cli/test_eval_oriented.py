"""Oriented AP of results files, against pycocotools' matching with Shapely's overlaps."""

import copy
import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from shapely import affinity, geometry
from test_eval_results import NAMES

import lanner as package


def polygon_of(obb):
    x, y, w, h, degrees = obb
    return affinity.rotate(geometry.box(x - w / 2, y - h / 2, x + w / 2, y + h / 2), degrees)


def bounds_of(obb):
    x1, y1, x2, y2 = polygon_of(obb).bounds
    return [x1, y1, x2 - x1, y2 - y1]


class PolygonEvaluation(COCOeval):
    def computeIoU(self, image, category):
        found = sorted(self._dts[image, category], key=lambda one: -one["score"])[:100]
        objects = [(polygon_of(one["obb"]), one["iscrowd"]) for one in self._gts[image, category]]
        rows = [
            [own.intersection(other).area / (own if crowd else own.union(other)).area for other, crowd in objects]
            for own in (polygon_of(one["obb"]) for one in found)
        ]
        return np.array(rows) if found and objects else []


def oracle(truth, results):
    """Each object has its `obb`, by whose area it is small, medium or large."""
    coco, found = COCO(), COCO()
    for own, rows in ((coco, truth["annotations"]), (found, results)):
        sized = [row | {"id": number, "area": row["obb"][2] * row["obb"][3]} for number, row in enumerate(rows, 1)]
        own.dataset = copy.deepcopy(truth | {"annotations": sized})
        own.createIndex()
    evaluation = PolygonEvaluation(coco, found, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return {name: None if value < 0 else value for name, value in zip(NAMES, evaluation.stats, strict=True)}


def random_case(seed):
    rng = random.Random(seed)
    annotations, results = [], []
    for image in range(4):
        for _ in range(rng.choice([1, 12])):
            obb = [rng.uniform(*bounds) for bounds in ((0, 200), (0, 200), (8, 160), (8, 160), (-180, 180))]
            ids = {"image_id": image, "category_id": rng.choice([3, 7])}
            annotations.append(ids | {"obb": obb, "bbox": bounds_of(obb), "iscrowd": int(rng.random() < 0.1)})
            for _ in range(rng.randint(1, 3)):
                turn = rng.choice([0, 0, 0, 90, 180])
                near = [
                    obb[0] + rng.gauss(0, 2),
                    obb[1],
                    obb[2] * rng.uniform(0.8, 1.2),
                    obb[3],
                    rng.gauss(obb[4] + turn, 8),
                ]
                results.append(ids | {"obb": near, "score": round(rng.random(), 2)})
    categories = [{"id": 3, "name": "car"}, {"id": 7, "name": "van"}]
    return {
        "images": [{"id": image} for image in range(4)],
        "categories": categories,
        "annotations": annotations,
    }, results


def as_outline(row):
    obb = row.pop("obb")
    row["segmentation"] = [np.ravel(polygon_of(obb).exterior.coords[:4]).tolist()]


def as_cvat_writes(row):
    x, y, w, h, degrees = row.pop("obb")
    row.update(bbox=[x - w / 2, y - h / 2, w, h], attributes={"rotation": degrees % 360})


@pytest.mark.parametrize("seed", range(15))
def test_random_cases(write_pair, seed):
    truth, results = random_case(seed)
    expected = oracle(truth, results)
    for row in truth["annotations"]:
        [dict, as_outline, as_cvat_writes][seed % 3](row)
    for row in results if seed % 5 == 0 else []:
        as_outline(row)
    document = package.evaluate(**write_pair(truth, results), iou_type="obb")
    assert document["metrics"]["obb"] == pytest.approx(expected, abs=1e-9)


def one_pair(true_obb, **result):
    ids = {"image_id": 1, "category_id": 1}
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "car"}]}
    return truth | {"annotations": [ids | {"obb": true_obb, "bbox": bounds_of(true_obb)}]}, [
        ids | {"score": 1} | result
    ]


@pytest.mark.parametrize(
    ("true_obb", "obb", "ap", "degrees"),
    [
        ([50, 50, 40, 40, 0], [50, 50, 40, 40, 45], 0.5, 45),
        ([50, 50, 40, 39, 10], [50, 50, 40, 39, -78], 0.9, 2),
        ([50, 50, 40, 20, 89], [50, 50, 40, 20, -88], 0.9, 3),
        ([50, 50, 40, 20, 30], [50, 50, 20, 40, 120], 1, 0),
        ([50, 50, 80, 10, 45], [50, 50, 80, 10, -45], 0, None),
    ],
)
def test_angles(evaluate, true_obb, obb, ap, degrees):
    document = evaluate(*one_pair(true_obb, obb=obb), "--iou-type", "obb").json
    assert document["metrics"]["obb"]["AP"] == pytest.approx(ap)
    assert document["details"]["obb"]["classes"][0]["median_error_degrees"] == pytest.approx(degrees, abs=1e-4)


@pytest.mark.parametrize(
    ("result", "hint"),
    [
        ({"bbox": [0, 0, 9, 9]}, "leave --iou-type out"),
        ({"obb": [1, 2, 3, 4]}, "five finite numbers"),
        ({"obb": [1, 2, -3, 4, 0]}, "five finite numbers"),
    ],
)
def test_bad_results_are_refused(evaluate, result, hint):
    assert hint in evaluate(*one_pair([50, 50, 40, 20, 30], **result), "--iou-type", "obb", expect=1).stderr
