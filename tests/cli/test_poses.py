"""Models of keypoints and of oriented boxes, as a user meets them. `run_of` trains them on posed_data."""

import json
import math

import numpy as np
import pytest
from blobs import QUICK, write_blobs
from posed_data import write_arrows


def rows_of(lanner, model, *words):
    lanner("predict", model, "data/val/images", "--out", "found", "--no-pictures", *words)
    return json.loads((lanner.folder / "found/predictions.json").read_text())


def rows_in(rows, index, name):
    return [row for row in rows if row["file"].endswith(f"/{index}.jpg") and row["class"] == name]


def test_it_learns_each_point_under_mirrors_and_a_class_may_have_none(run_of):
    lanner, report = run_of("quick-pose")
    assert "flip" in report["recipe"]["augment"]
    assert lanner.json("eval", "run")["metrics"]["keypoints"] == pytest.approx(report["metrics"]["keypoints"], abs=1e-3)
    rows = rows_of(lanner, "run")
    labels = json.loads((lanner.folder / "data/val/annotations.json").read_text())["annotations"]
    errors = []
    for label in labels[::2]:
        found = np.reshape(rows_in(rows, label["image_id"], "arrow")[0]["keypoints"], (3, 3))
        errors.append(np.hypot(*(found - np.reshape(label["keypoints"], (3, 3)))[:, :2].T))
        assert (found[:, 2] > 0.5).all()
    # The fins are 30 pixels apart.
    assert (np.median(errors, 0) < 4).all()
    assert {len(row["keypoints"]) for row in rows if row["class"] == "ball"} == {0}


def test_it_learns_every_angle_and_squares_keep_theirs(run_of):
    lanner, report = run_of("live-obb")
    assert report["metrics"]["obb"]["AP50"] > 0.8
    rows = rows_of(lanner, "run")
    assert all(row["obb"][2] >= row["obb"][3] and -90 <= row["obb"][4] < 90 for row in rows)
    for line, (name, period) in enumerate((("bar", 180), ("square", 90))):
        errors = []
        for index in range(8):
            label = (lanner.folder / f"data/val/labels/{index}.txt").read_text().splitlines()[line]
            x1, y1, x2, y2 = map(float, label.split()[1:5])
            wanted = math.degrees(math.atan2((y2 - y1) * 96, (x2 - x1) * 128))
            errors += [abs(math.remainder(row["obb"][4] - wanted, period)) for row in rows_in(rows, index, name)[:1]]
        assert len(errors) >= 6
        # Upright boxes would be wrong by a quarter of the period.
        assert np.median(errors) < 8, name


@pytest.mark.parametrize(("model", "key"), [("quick-pose", "keypoints"), ("live-obb", "obb")])
def test_a_file_gives_the_models_rows_in_the_pictures_pixels(model, key, run_of):
    lanner = run_of(model)[0]
    lanner("export", "run", "--out", "model.onnx", "--max-detections", 20)
    own, exported = rows_of(lanner, "run"), rows_of(lanner, "model.onnx")
    assert len(own) == len(exported) > 8
    for row, twin in zip(own, exported, strict=True):
        assert twin[key] == pytest.approx(row[key], abs=1)
    refusal = lanner("export", "run", "--out", "epd.onnx", "--profile", "epd", "--json", expect=2)
    assert "not-supported" in refusal.codes


@pytest.mark.parametrize(("task", "suffix"), [("keypoints", "pose"), ("oriented", "obb")])
def test_the_task_follows_the_labels_and_other_families_refuse_it(task, suffix, lanner):
    write_arrows(lanner.folder / "data", task, (("train", 6), ("val", 2)))

    def plan(*words, **options):
        return lanner("plan", "data", *QUICK, *words, "--json", **options)

    assert plan().json["recipe"]["model"].endswith(suffix)
    assert not plan("--task", "boxes").json["recipe"]["model"].endswith(suffix)
    assert "shapes-not-learned" in plan("--model", "yolov6-n").codes
    refusal = plan("--model", "yolov6-n", "--task", task, expect=2)
    assert f"quick-{suffix}" in refusal.json["diagnostics"][-1]["help"]


def test_masks_train_an_oriented_model_on_tiles_and_the_run_keeps_its_task(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)), size=(160, 120), outlines=True)
    words = "train", "data", "--out", "run", *QUICK, "--tile", 96
    assert "obb" in lanner.json(*words, "--task", "oriented", "--steps", 2)["metrics"]
    assert "obb" in lanner.json(*words, "--steps", 3, "--extend")["metrics"]
    assert "no-keypoints" in lanner("plan", "data", "--model", "quick-pose", *QUICK, "--json", expect=1).codes
