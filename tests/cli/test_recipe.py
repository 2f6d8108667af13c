"""Defaults that follow the data: mirroring, and objects that are long or cross."""

import json
from collections import Counter

import pytest
from blobs import QUICK, write_blobs
from shapes_data import HOOK, STICK, WEDGE, mirrored, write_shapes

TINY = ("--model", "yolov6-n", *QUICK, "--steps", 2, "--json")


@pytest.mark.parametrize(
    ("shapes", "confused"),
    [
        ([(WEDGE, 0), (mirrored(WEDGE), 1)], "a and b"),
        ([(WEDGE, 0), (HOOK, 1), (mirrored(HOOK), 2)], "b and c"),
        ([(HOOK, 0), (mirrored(HOOK), None)], "a and its unlabelled mirror image"),
        ([(WEDGE, 0), (mirrored(HOOK), 1)], None),
        ([(WEDGE, 0), (mirrored(WEDGE), 0), (HOOK, 1), (mirrored(HOOK), 1)], None),
    ],
)
def test_images_are_mirrored_unless_that_confuses_classes(lanner, shapes, confused):
    result = lanner("plan", write_shapes(lanner.folder / "data", list("abc"), [[one] for one in shapes]), *TINY)
    assert ("flip" in result.json["recipe"]["augment"]) == (confused is None)
    assert confused is None or result.diagnostic("not-mirrored")["message"].endswith(confused)


def test_names_count_too_and_a_flip_that_is_asked_for_stays(lanner):
    data = write_blobs(lanner.folder / "data")
    (data / "data.yaml").write_text("train: train/images\nval: val/images\nnames: [Left hand, Right hand]\n")
    assert "flip" not in lanner("plan", data, *TINY).json["recipe"]["augment"]
    asked = lanner("plan", data, *TINY, "--augment", "flip")
    assert asked.json["recipe"]["augment"] == ["flip"]
    assert "Left hand and Right hand" in asked.diagnostic("mirrored-classes")["message"]


def test_sticks_that_cross_each_get_a_mask_and_an_export_agrees(lanner):
    groups = [[(STICK, 0), (mirrored(STICK), 0)], [(STICK, 0)], [(mirrored(STICK), 0)], []]
    data = write_shapes(lanner.folder / "data", ["stick"], groups, counts=(10, 6), size=(128, 64), colours=["white"])
    words = ("--model", "quick-seg", "--weights", "none", "--size", 128, "--batch", 4, "--views", 4, "--steps", 600)
    report = lanner.json("train", data, "--out", "run", *words)
    assert report["recipe"]["crossing"] == "on"
    assert report["metrics"]["segm"]["AP50"] > 0.85
    lanner("export", "run", "--out", "model.onnx")
    counts = []
    for model in "run", "model.onnx":
        lanner("predict", model, data / "val/images", "--out", f"by-{model}", "--no-pictures")
        rows = json.loads((lanner.folder / f"by-{model}/predictions.json").read_text())
        counts.append(Counter((row["file"], row["bbox"][0] > 48) for row in rows))
    assert counts[0] == counts[1]
    assert max(counts[0].values()) == 2


def test_a_run_whose_recipe_knows_neither_resumes_as_it_was(lanner):
    groups = [[(STICK, 0), (mirrored(STICK), 0)]]
    data = write_shapes(lanner.folder / "data", ["stick"], groups, counts=(3, 1), size=(256, 64))
    with (data / "train/labels/0.txt").open("a") as labels:
        labels.write("\n0 0.1 0.1 0.9 0.1 0.9 0.2")
    words = ("train", data, "--model", "quick-seg", *QUICK, "--size", 256, "--views", 1)
    today = lanner.json(*words, "--out", "new", "--steps", 1)["recipe"]
    assert (today["crops"], today["crossing"]) == ("fitted", "on")
    lanner(*words, "--out", "old", "--steps", 1, "--crops", "square", "--crossing", "off")
    recipe = lanner.folder / "old/recipe.yaml"
    assert "crops" not in recipe.read_text()
    assert "crossing" not in recipe.read_text()
    resumed = lanner.json(*words, "--out", "old", "--steps", 2, "--extend")
    assert resumed["steps"] == 2
    assert not {"crops", "crossing"} & set(resumed["recipe"])


def test_weights_that_search_for_no_edges_go_on_without(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 1)))
    words = ("train", "data", "--model", "quick", *QUICK, "--views", 1)
    today = lanner.json(*words, "--out", "new", "--steps", 1)["recipe"]
    assert today["edges"] == "on"
    assert "paste" in today["augment"]
    lanner(*words, "--out", "old", "--steps", 1, "--edges", "off")
    assert "edges" not in (lanner.folder / "old/recipe.yaml").read_text()
    assert "edges" not in lanner.json(*words, "--out", "old", "--steps", 2, "--extend")["recipe"]
    after = ("train", "data", "--weights", "old", "--batch", 2, "--views", 1, "--steps", 1)
    assert "edges" not in lanner.json(*after, "--out", "like")["recipe"]
    assert lanner.json(*after, "--out", "more", "--edges", "on")["recipe"]["edges"] == "on"
