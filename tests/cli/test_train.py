"""From a folder to predictions, as a user does it."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
import torchvision
from blobs import QUICK, SMALLEST, share_found, write_blobs
from PIL import Image
from programs import work_clock
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors import safe_open
from safetensors.torch import load_file, save_file


@pytest.fixture(scope="module")
def demo(program_in):
    lanner = program_in()
    return lanner.folder / "lanner-demo", lanner.json("demo")


@pytest.fixture
def data(tmp_path):
    return write_blobs(tmp_path / "data")


def test_the_demo_learns_and_draws(demo):
    folder, report = demo
    assert report["status"] == "finished"
    assert report["metrics"]["bbox"]["AP50"] >= 0.8
    assert report["recoveries"] == []
    assert len(list((folder.parent / report["pictures"]).glob("*.jpg"))) == 40
    truth = COCO(folder / "data/annotations/instances_val.json")
    images = {image["file_name"]: key for key, image in truth.imgs.items()}
    classes = {category["name"]: key for key, category in truth.cats.items()}
    rows = [
        row | {"image_id": images[Path(row["file"]).name], "category_id": classes[row["class"]]}
        for row in json.loads((folder / "predictions/predictions.json").read_text())
    ]
    oracle = COCOeval(truth, truth.loadRes(rows), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    assert oracle.stats[1] >= 0.7


def share_found_by(lanner, run, data):
    lanner("predict", run, data / "val/images", "--out", "found", "--no-pictures", "--threshold", 0)
    rows = json.loads((lanner.folder / "found/predictions.json").read_text())
    return share_found(rows, list(data.glob("val/images/*")))


@pytest.mark.parametrize("model", ["faster-rcnn-lite", "yolov6-n"])
def test_a_trained_model_finds_the_objects_of_other_images(lanner, run_of, model):
    source, report = run_of(model)
    assert share_found_by(lanner, source.folder / "run", source.folder / "data") == 1
    assert "learned-nothing" not in [one["code"] for one in report["diagnostics"]]
    with (source.folder / "run/metrics.csv").open() as file:
        losses = [float(row["loss"]) for row in csv.DictReader(file) if row["loss"]]
    assert sum(losses[-10:]) < 0.7 * sum(losses[:10])


def test_one_that_has_learned_nothing_finds_none_and_says_so(lanner, data):
    assert (
        "learned-nothing"
        in lanner("train", data, "--out", "run", *SMALLEST, "--steps", 2, "--lr", 1e-12, "--json").codes
    )
    assert share_found_by(lanner, "run", data) == 0


def test_the_run_folder(demo):
    run, report = demo[0] / "run", demo[1]
    summary = json.loads((run / "summary.json").read_text())
    assert summary["format_version"] == 1
    assert all(summary[key] == report[key] for key in ("status", "steps", "recipe", "plan", "memory", "metrics"))
    assert len(list((run / "checkpoints").glob("step-*"))) == 1
    with (run / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert max(float(row["AP"]) for row in rows if row["AP"]) == pytest.approx(
        report["metrics"]["bbox"]["AP"], abs=1e-5
    )
    rates = [float(row["lr"]) for row in rows if row["lr"]]
    assert rates[0] < max(rates) / 10 > rates[-1]
    with safe_open(run / "best.safetensors", "pt") as weights:
        assert weights.metadata()["format_version"] == "3"


def test_a_weights_file_alone_gives_the_runs_figures(lanner, demo):
    shutil.copy(demo[0] / "run" / "best.safetensors", lanner.folder)
    for options in (), ("--kernels", "reference", "--micro-batch", 3):
        metrics = lanner.json("eval", "best.safetensors", demo[0] / "data", *options)["metrics"]["bbox"]
        assert metrics == pytest.approx(demo[1]["metrics"]["bbox"], abs=2e-3)
    assert lanner("eval", "best.safetensors", demo[0] / "data", "--split", "test", "--json", expect=1).codes == [
        "no-such-split"
    ]


def test_predictions_are_in_the_images_own_pixels(lanner, demo):
    rows = json.loads((demo[0] / "predictions" / "predictions.json").read_text())
    best = max(rows, key=lambda row: row["score"])
    image = Image.open(demo[0].parent / best["file"]).convert("RGB")
    (lanner.folder / "in" / "b").mkdir(parents=True)
    image.resize((1024, 1024)).save(lanner.folder / "in" / "big.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    image.resize((1024, 1024)).rotate(90).save(lanner.folder / "in" / "big.jpg", exif=turned, quality=95)
    (lanner.folder / "in" / "b" / "broken.jpg").write_text("no image")

    result = lanner("predict", demo[0] / "run", "in", "--out", "in", "--json", expect=1)
    assert "broken.jpg" in result.stderr
    assert Image.open(lanner.folder / "in" / "big.jpg").getexif()[0x0112] == 6  # not drawn over
    found = json.loads((lanner.folder / "in" / "predictions.json").read_text())
    for name in "big.png", "big.jpg":
        same = [row["bbox"] for row in found if Path(row["file"]).name == name and row["class"] == best["class"]]
        assert pytest.approx([4 * value for value in best["bbox"]], abs=24) in same
    assert len(list((lanner.folder / "in").glob("big-*.jpg"))) == 2


def test_a_recipe_reproduces_its_run(lanner, data):
    options = (
        "--optimizer",
        "sgd",
        "--epochs",
        1,
        "--lr-steps",
        "2,3",
        "--seed",
        5,
        "--augment",
        "flip",
        "--class-map",
        "red=hot",
    )
    first = lanner.json("train", data, "--out", "a", *QUICK, *options)
    assert (first["steps"], first["recipe"]["classes"]) == (4, ["hot", "green"])
    is_told = "learned-nothing" in [one["code"] for one in first["diagnostics"]]
    assert is_told == (first["metrics"]["bbox"]["AP50"] < 0.01)
    assert lanner.json("train", data, "--out", "b", "--config", "a/recipe.yaml")["recipe"] == first["recipe"]
    assert (lanner.folder / "a/last.safetensors").read_bytes() == (lanner.folder / "b/last.safetensors").read_bytes()


def test_the_rate_follows_the_batch_and_planning_writes_nothing(lanner, data):
    plans = [
        lanner.json("plan", data, *QUICK, "--optimizer", "sgd", "--batch", batch, "--out", "run") for batch in (2, 16)
    ]
    assert [plan["recipe"]["lr"] for plan in plans] == [0.0025, 0.02]
    assert 0 < plans[0]["memory"]["planned_bytes"] <= plans[0]["memory"]["budget_bytes"]
    assert not (lanner.folder / "run").exists()


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (("--model", "faster-rcnn-r5"), "faster-rcnn-r50"),
        (("--batch", "0"), "whole number"),
        (("--lr", "nan"), "above 0"),
        (("--size", "big"), "800x1333"),
        (("--time", "5"), "10m"),
        (("--steps", "5", "--epochs", "1"), "only one"),
        (("--augment", "flop"), "flip"),
        (("--device", "gpu"), "cuda"),
        (("--config", "typo.yaml"), '"batch"'),
    ],
)
def test_wrong_usage_says_what_is_right(lanner, data, words, hint):
    (lanner.folder / "typo.yaml").write_bytes(b"\xef\xbb\xbfeval_every: 3\r\naugment: [flip, color]\r\nbtach: 4\r\n")
    result = lanner("train", data, "--out", "run", *words, "--json", expect=2)
    assert result.json["status"] == "failed"
    assert hint in result.json["diagnostics"][-1]["help"]


def test_without_a_network_the_other_starts_are_named(lanner, data):
    result = lanner("train", data, "--out", "run", "--json", expect=3)
    assert "--weights none" in result.diagnostic("download-failed")["help"]


def test_an_imagenet_backbone_is_loaded_and_its_first_stage_frozen(lanner, data):
    torch.manual_seed(0)
    backbone = torchvision.models.resnet18().state_dict()
    cached = lanner.folder / "cache/weights/timm/resnet18.a1_in1k/model.safetensors"
    cached.parent.mkdir(parents=True)
    save_file(backbone, cached)
    report = lanner.json("train", data, "--out", "run", "--steps", 2, "--size", 64)
    assert (report["recipe"]["model"], report["recipe"]["weights"]) == ("faster-rcnn-lite", "imagenet")
    trained = load_file(lanner.folder / "run/last.safetensors")
    change = {
        name: (trained[f"backbone.body.{name}"] - backbone[name]).abs().max()
        for name in ("layer1.0.conv1.weight", "layer2.0.conv1.weight")
    }
    assert change["layer1.0.conv1.weight"] == 0 < change["layer2.0.conv1.weight"] < 0.01
    assert (
        "weights-mismatch"
        in lanner("plan", data, "--model", "faster-rcnn-r50", "--weights", cached, "--json", expect=1).codes
    )


def test_a_run_is_a_start_for_other_classes(lanner, data, demo):
    result = lanner("train", data, "--out", "run", "--weights", demo[0] / "run", "--steps", 2, "--json")
    assert "new-class-layers" in result.codes
    assert result.json["recipe"]["size"] == demo[1]["recipe"]["size"]
    assert "classes-differ" in lanner("eval", demo[0] / "run", data, "--json", expect=1).codes


def test_class_15_is_refused_then_trains_with_the_remedy(lanner):
    data = write_blobs(lanner.folder / "helmets", class_id=15)
    refusal = lanner("train", data, "--out", "run", *SMALLEST, "--steps", 1, "--json", expect=1)
    assert "--class-map 15=helmet" in refusal.diagnostic("class-out-of-range")["help"]
    assert not (lanner.folder / "run").exists()
    assert (
        lanner.json("train", data, "--out", "run", *SMALLEST, "--steps", 1, "--class-map", "15=helmet")["status"]
        == "finished"
    )


def test_a_made_validation_split_is_the_one_that_eval_uses(lanner, run_of):
    data = write_blobs(lanner.folder / "data", splits=[("train", 15)], size=(200, 150), outlines=True)
    start = ("--weights", run_of("yolov6-n")[0].folder / "run", "--lr", 1e-5)
    report = lanner.in_least_time("train", data, "--out", "run", *start, "--seed", 3, env=work_clock(1e-5)).json
    assert report["metrics"]["bbox"]["AP50"] > 0.5
    saved = json.loads((lanner.folder / "run/dataset.json").read_text())["splits"]
    assert not set(saved["val"]) & set(saved["train"])
    evaluated = lanner.json("eval", "run", data)
    assert evaluated["images"] == len(saved["val"]) == 3
    assert evaluated["metrics"]["bbox"] == pytest.approx(report["metrics"]["bbox"], abs=1e-3)


def test_models_are_listed(lanner):
    models = lanner.json("models")["models"]
    families = "faster-rcnn", "mask-rcnn", "solov2", "condinst"
    names = [f"{family}-{size}" for family in families for size in ("lite", "r50", "r101")]
    assert [model["name"] for model in models] == [
        *names,
        "yolov6-n",
        "yolov6-s",
        *(kind + shape for kind in ("quick", "live") for shape in ("", "-seg", "-pose", "-obb")),
        *(f"rf-detr-{kind}{size}" for kind in ("", "seg-") for size in ("nano", "small")),
    ]
    assert all(model["licence"] and model["parameters"] > 1e7 for model in models[: len(names)])
    assert sum(model["masks"] for model in models) == 13
