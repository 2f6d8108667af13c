"""YOLOv6, as a user does it."""

import pytest
from blobs import write_blobs

YOLO = ("--model", "yolov6-n", "--size", 64)


@pytest.fixture
def data(tmp_path):
    return write_blobs(tmp_path / "data")


def test_class_15_is_refused_then_learned_with_the_remedy(lanner):
    data = write_blobs(lanner.folder / "helmets", splits=(("train", 24), ("val", 6)), class_id=15)
    words = ("train", data, "--out", "run", *YOLO, "--steps", 200, "--json")
    assert "--class-map 15=helmet" in lanner(*words, expect=1).diagnostic("class-out-of-range")["help"]
    assert not (lanner.folder / "run").exists()
    result = lanner(*words, "--class-map", "15=helmet")
    assert "from-scratch" in result.codes
    assert (result.json["recipe"]["weights"], result.json["recipe"]["classes"]) == ("none", ["helmet"])
    assert result.json["metrics"]["bbox"]["AP50"] > 0.8
    evaluated = lanner.json("eval", "run", data, "--class-map", "15=helmet", "--kernels", "reference")
    assert evaluated["metrics"]["bbox"] == pytest.approx(result.json["metrics"]["bbox"], abs=1e-3)


def test_its_dataset_yaml_is_read_from_the_working_directory(lanner):
    """The file lies in a checkout's data folder, beside sample pictures and other datasets' files."""
    data = write_blobs(lanner.folder / "custom_dataset")
    for split in "train", "val":
        for kind in "images", "labels":
            (data / kind).mkdir(exist_ok=True)
            (data / split / kind).rename(data / kind / split)
    settings = lanner.folder / "checkout" / "data"
    (settings / "images").mkdir(parents=True)
    (settings / "images" / "sample.jpg").write_bytes((data / "images/val/0.jpg").read_bytes())
    (settings / "coco.yaml").write_text("train: ../coco/images/train2017\nnc: 1\nnames: [person]\n")
    paths = "".join(f"{split}: ../custom_dataset/images/{split} # images\n" for split in ("train", "val", "test"))
    (settings / "dataset.yaml").write_text(f"{paths}is_coco: False\nnc: 2\nnames: ['red',\n        'green']\n")
    result = lanner("check", "data/dataset.yaml", "--json", cwd=settings.parent)
    assert result.json["splits"] == {"train": {"images": 8, "objects": 8}, "val": {"images": 3, "objects": 3}}
    assert "resolved-path" in result.codes
    lanner("train", "data/dataset.yaml", "--out", "run", *YOLO, "--steps", 1, cwd=settings.parent)
    assert "split-not-found" in lanner("check", settings / "dataset.yaml", "--json", expect=1).codes


def test_the_batch_grows_with_the_run(lanner, data):
    recipes = [lanner.json("plan", data, *YOLO, "--epochs", epochs)["recipe"] for epochs in (100, 8000, 100_000)]
    assert [(recipe["batch"], recipe["norm_group"]) for recipe in recipes] == [(8, 8), (16, 8), (64, 8)]


def test_a_micro_batch_holds_whole_norm_groups(lanner, data):
    result = lanner("plan", data, *YOLO, "--norm-group", 4, "--micro-batch", 3, "--json")
    assert "micro-batch-raised" in result.codes
    assert result.json["plan"]["micro_batch"] == 4
    refusal = lanner("plan", data, *YOLO, "--size", 640, "--memory", "512MiB", "--json", expect=3)
    assert "--norm-group" in refusal.diagnostic("not-enough-memory")["help"]
    assert lanner("plan", data, *YOLO, "--weights", "imagenet", "--json", expect=2).codes[-1] == "not-supported"


@pytest.mark.parametrize(
    "options",
    [
        (*YOLO, "--average", "off", "--norm-group", 2, "--optimizer", "sgd"),
        ("--weights", "none", "--size", 64, "--average", "on", "--augment", "mosaic,mixup,affine,hsv,crop,rotate"),
    ],
)
def test_the_recipe_holds_the_new_choices(lanner, data, options):
    first = lanner.json("train", data, "--out", "a", *options, "--steps", 3)
    assert lanner.json("train", data, "--out", "b", "--config", "a/recipe.yaml")["recipe"] == first["recipe"]
    assert (lanner.folder / "a/last.safetensors").read_bytes() == (lanner.folder / "b/last.safetensors").read_bytes()
    other = "on" if first["recipe"]["average"] == "off" else "off"
    assert "recipe-changed" in lanner("train", data, "--out", "a", "--average", other, "--json", expect=1).codes
    assert lanner.json("train", data, "--out", "a", "--steps", 4, "--extend")["recipe"]["average"] != other


def test_a_run_is_a_start_for_other_classes(lanner, data):
    lanner("train", data, "--out", "a", *YOLO, "--steps", 1)
    result = lanner("train", data, "--out", "b", "--weights", "a", "--steps", 1, "--class-map", "red=green", "--json")
    assert (result.json["recipe"]["model"], "new-class-layers" in result.codes) == ("yolov6-n", True)
