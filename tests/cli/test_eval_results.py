"""lanner eval --truth --results, against pycocotools."""

import contextlib
import copy
import json
import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import lanner as package

NAMES = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]
BOX = [10, 20, 40, 50]


def oracle(truth, results, cap=100, kind="bbox"):
    coco = COCO()
    coco.dataset = copy.deepcopy(truth) | {"info": {}}
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), kind)
    evaluation.params.maxDets = [1, 10, cap]
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def mean_precision(precisions):
    return float(np.mean(precisions[precisions > -1])) if (precisions > -1).any() else None


def assert_agrees(document, evaluation):
    expected = {name: None if value < 0 else value for name, value in zip(NAMES, evaluation.stats, strict=True)}
    kind = evaluation.params.iouType
    assert document["metrics"][kind] == pytest.approx(expected, abs=1e-9)
    precision = evaluation.eval["precision"][..., 0, -1]
    for index, row in enumerate(document["details"][kind]["classes"]):
        figures = [mean_precision(precision[thresholds, :, index]) for thresholds in (slice(None), 0, 5)]
        assert [row["AP"], row["AP50"], row["AP75"]] == pytest.approx(figures, abs=1e-9)


def random_case(seed, most_objects=12):
    """Coarse grids make IoUs land on thresholds, areas on the bands' edges, and scores and IoUs on each other."""
    rng = random.Random(seed)
    step = rng.choice([8, 8, 0.8, 0.01])
    images, categories = rng.sample(range(1000), rng.randint(1, 10)), rng.sample(range(90), rng.randint(1, 4))

    def box():
        return [round(rng.uniform(low, high) / step) * step for low, high in ((0, 60), (0, 60), (8, 130), (8, 130))]

    def detection(image, category, bbox):
        return {"image_id": image, "category_id": category, "bbox": bbox, "score": round(rng.random(), 1 + seed % 3)}

    annotations, results = [], [detection(images[0], categories[0], box())]
    for image in images:
        for _ in range(rng.choice([0, 2, most_objects])):
            bbox, category = box(), rng.choice(categories)
            area = bbox[2] * bbox[3] * rng.choice([1, 1, 0.6])
            fields = {"id": len(annotations) + 1, "area": rng.choice([area] * 8 + [32**2, 96**2])}
            crowd = int(rng.random() < 0.15)
            annotations.append(fields | {"image_id": image, "category_id": category, "bbox": bbox, "iscrowd": crowd})
            for _ in range(rng.randint(0, 3)):
                results.append(detection(image, category, [x + rng.choice([-8, 0, 0, 0, 8]) for x in bbox]))
        results += [detection(image, rng.choice(categories), box()) for _ in range(rng.choice([0, 0, 5, 150]))]
    rng.shuffle(annotations)
    rng.shuffle(results)
    truth = {
        "images": [{"id": image} for image in images],
        "categories": [{"id": category, "name": f"class {category}"} for category in categories],
        "annotations": annotations,
    }
    return truth, results


def one_object(**fields):
    annotation = {"image_id": 1, "category_id": 1, "bbox": BOX} | fields
    return {"images": [{"id": 1}], "categories": [{"id": 1, "name": "hat"}], "annotations": [annotation]}


def hit(**fields):
    return {"image_id": 1, "category_id": 1, "bbox": BOX, "score": 0.5} | fields


def test_real_results(lanner, shared_data):
    truth = shared_data / "coco-results" / "instances_val2014_100.json"
    results = shared_data / "coco-results" / "instances_val2014_fakebbox100_results.json"
    document = lanner.json("eval", "--truth", truth, "--results", results)
    assert_agrees(document, oracle(json.loads(truth.read_text()), json.loads(results.read_text())))
    assert document["metrics"]["bbox"]["AP"] == pytest.approx(0.50458070, abs=1e-6)
    assert (document["images"], document["details"]["bbox"]["objects"], document["diagnostics"]) == (100, 830, [])


@pytest.mark.parametrize("seed", range(60))
def test_random_cases(write_pair, seed):
    truth, results = random_case(seed)
    assert_agrees(package.evaluate(**write_pair(truth, results)), oracle(truth, results))


def test_crowded_images_get_a_second_figure(evaluate):
    truth, results = random_case(2, most_objects=150)
    result = evaluate(truth, results)
    assert_agrees(result.json, oracle(truth, results))
    raised = result.json["details"]["bbox"]["raised_cap"]
    expected = mean_precision(oracle(truth, results, raised["detections"]).eval["precision"][..., 0, -1])
    assert raised["AP"] == pytest.approx(expected, abs=1e-9)
    assert raised["AP"] > result.json["metrics"]["bbox"]["AP"]
    assert result.codes == ["crowded-images"]


def test_empty_size_bands_have_no_figure(evaluate, lanner):
    figures = evaluate(one_object(), [hit()]).json["metrics"]["bbox"]
    assert (figures["APs"], figures["APm"], figures["APl"]) == (None, 1, None)
    text = lanner("eval", "--truth", "truth.json", "--results", "results.json").stdout
    assert "APs    n/a, 0 objects" in text
    assert "hat          1  1.000  1.000  1.000" in text


@pytest.mark.parametrize(
    ("truth", "results", "ap", "codes"),
    [
        (one_object(), [], 0, ["no-detections"]),
        (one_object(), [hit(bbox=[0.1, 0.2, 0.4, 0.5])], 0, ["no-matches"]),
        (one_object(iscrowd=True), [hit()], None, ["nothing-to-find"]),
        (one_object(image_id=2), [hit()], None, ["truth-unknown-id", "nothing-to-find"]),
        (one_object(), [hit(), hit(category_id=0)], 1, ["results-unknown-category"]),
        (one_object(), [hit(), hit(bbox=[5, 5, -1, 5], score=0.1)], 1, ["results-inverted-box"]),
        (one_object(id=0), [hit()], 1, []),
        (one_object(area=None, iscrowd=None, segmentation=None), [hit(image_id=1.0, category_id="1")], 1, []),
        (one_object(image_id="ab-1") | {"images": [{"id": "ab-1"}]}, [hit(image_id="ab-1")], 1, []),
        (one_object(image_id=2**70) | {"images": [{"id": 2**70}]}, [hit(image_id=2**70)], 1, []),
        (one_object(), {"annotations": [hit()]}, 1, []),
        (one_object(), json.dumps([hit()], indent=2).replace("\n", "\r\n").encode("utf-8-sig"), 1, []),
    ],
)
def test_odd_but_readable_input(evaluate, truth, results, ap, codes):
    result = evaluate(truth, results)
    assert (result.json["metrics"]["bbox"]["AP"], result.codes) == (ap, codes)


@pytest.mark.parametrize(
    ("truth", "results", "code", "hint"),
    [
        (one_object(), [hit(), hit(image_id=77)], "results-unknown-image", "results.json [1]   image_id 77"),
        (one_object(), [hit(category_id=0)], "results-unknown-category", "category_id 0"),
        ([hit()], one_object(), "not-coco", "--truth"),
        (one_object(), one_object(), "bad-record", "no score"),
        (one_object(), {"predictions": []}, "not-coco", "results.json"),
        (one_object(), [hit(bbox=[1, 2, 3])], "bad-record", "four finite numbers"),
        (one_object(), [hit(bbox=None)], "bad-record", "no bbox"),
        (one_object(), [hit(image_id=1.5)], "bad-record", "whole number"),
        (one_object(), [hit(), BOX], "bad-record", "[1]"),
        (one_object(), json.dumps([hit(score=float("nan"))], indent=1).encode(), "bad-record", "results.json:11"),
        (one_object() | {"images": [{"id": 1, "file_name": n} for n in "ab"]}, [hit()], "bad-record", "a and b share"),
        (one_object(), b"", "bad-json", "empty"),
        (one_object(), b"[]\n[]", "bad-json", "more text"),
        (one_object(), json.dumps([hit()]).encode("utf-16"), "bad-json", "UTF-8"),
        (json.dumps(one_object()).encode()[:-9], [hit()], "bad-json", "cut short"),
    ],
)
def test_bad_input_is_refused_with_its_place(evaluate, truth, results, code, hint):
    result = evaluate(truth, results, expect=1)
    assert result.codes == [code]
    assert hint in result.stderr


def test_damage_anywhere_is_read_or_refused(write_pair):
    rng = random.Random(0)
    sound = json.dumps(one_object(area=5, iscrowd=0, segmentation=[[1, 2]])).encode()
    for _ in range(150):
        damaged = bytearray(sound)
        damaged[rng.randrange(len(sound))] = rng.choice(b'[]{}",:-e0n \\\xff')
        with contextlib.suppress(package.RefusedError):
            assert package.evaluate(**write_pair(bytes(damaged), [hit()]))["images"] == 1, damaged
