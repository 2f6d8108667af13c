"""What judges, shows and passes on keypoints and oriented boxes. The runs are those of test_poses.py."""

import csv
import dataclasses
import json
import pickle
import re
import shutil

import numpy as np
import pytest
import test_eval_keypoints as keypoints
import test_eval_oriented as oriented
from PIL import Image
from posed_data import POINTS, write_arrows
from shown_pages import shown

import lanner as package

POSE, OBB = "quick-pose", "live-obb"
BOTH = pytest.mark.parametrize(("model", "key"), [(POSE, "keypoints"), (OBB, "obb")])
PICTURE = "data/val/images/0.jpg"


def read(lanner, name):
    return json.loads((lanner.folder / name).read_text())


def edited_arrows(folder, change):
    """A copy of the data, whose labels went through `change`."""
    for file in write_arrows(folder / "edited", "keypoints").glob("*/annotations.json"):
        change(labels := json.loads(file.read_text()))
        file.write_text(json.dumps(labels))
    return folder / "edited"


def test_keypoint_ap_is_pycocotools_of_the_saved_results(run_of):
    lanner, report = run_of(POSE)
    document = lanner.json("eval", "run", "--save-results", "points.json")
    truth = read(lanner, "data/val/annotations.json")
    truth["categories"].pop()
    truth["annotations"] = [
        one | {"area": 0.53 * one["bbox"][2] * one["bbox"][3], "iscrowd": 0, "num_keypoints": 3}
        for one in truth["annotations"]
        if "keypoints" in one
    ]
    results = [row for row in read(lanner, "points.json") if row["class"] == "arrow"]
    arrow, ball = document["details"]["keypoints"]["classes"]
    assert (ball["AP"], ball["points"], [point["name"] for point in arrow["points"]]) == (None, [], list(POINTS))
    assert report["details"]["keypoints"]["median_error_pixels"] == pytest.approx(arrow["median_error_pixels"], abs=0.1)
    document["details"]["keypoints"]["classes"].pop()
    keypoints.assert_agrees(document, keypoints.oracle(truth, results, [0.05] * 3))


def test_points_are_matched_by_name_or_refused(run_of, tmp_path):
    lanner, _ = run_of(POSE)

    def reverse(labels):
        labels["categories"][0].update(keypoints=POINTS[::-1], skeleton=[])
        for one in labels["annotations"]:
            one["keypoints"] = np.reshape(one.get("keypoints", []), (-1, 3))[::-1].ravel().tolist()

    def rename(labels):
        labels["categories"][0]["keypoints"] = "nose", *POINTS[1:]

    reversed_ = lanner.json("eval", "run", edited_arrows(tmp_path / "a", reverse))
    assert reversed_["metrics"] == lanner.json("eval", "run")["metrics"]
    refusal = lanner("eval", "run", edited_arrows(tmp_path / "b", rename), "--json", expect=1)
    assert "(nose, left_fin, right_fin) in the data" in refusal.diagnostic("points-differ")["message"]


def test_oriented_ap_is_shapelys_and_masks_can_judge_it(run_of, tmp_path):
    lanner, _ = run_of(OBB)
    figures = lanner.json("eval", "run", "--save-results", "turned.json")["metrics"]["obb"]
    lanner("convert", "data", "--to", "coco", "--out", tmp_path / "coco")
    (file,) = (tmp_path / "coco").glob("**/*val*.json")
    assert figures == pytest.approx(
        oriented.oracle(json.loads(file.read_text()), read(lanner, "turned.json")), abs=1e-6
    )
    for task, has_figures in ("masks", True), ("boxes", False):
        lanner("convert", "data", "--to", "coco", "--task", task, "--out", tmp_path / task)
        shutil.copy(lanner.folder / "run/best.safetensors", tmp_path)
        metrics = lanner.json("eval", tmp_path / "best.safetensors", tmp_path / task)["metrics"]
        assert metrics["obb"]["AP"] == pytest.approx(figures["AP"], abs=0.02) if has_figures else "obb" not in metrics


@BOTH
def test_logs_and_comparisons_go_by_the_finest_shape(model, key, run_of):
    lanner, report = run_of(model)
    with open(lanner.folder / "run/metrics.csv") as log:
        logged = [row[f"{key.removesuffix('s')}_AP"] for row in csv.DictReader(log)]
    assert max(float(ap) for ap in logged if ap) == pytest.approx(report["metrics"][key]["AP"], abs=1e-5)
    compared = lanner.json("compare", "run", "run/best.safetensors")
    assert (compared["kind"], compared["all"]["runs"][1]["interval"]) == (key, [0, 0])


@BOTH
def test_the_report_draws_them(model, key, run_of):
    with shown(run_of(model)[0].folder / "run/report.html") as page:
        pattern = r"(M[\d. ]+h0){3}" if key == "keypoints" else r"M[-\d. ]+(L[-\d. ]+){3}Z"
        paths = page.each("#images path:not(.halo)", "one.getAttribute('d')")
        assert sum(bool(re.fullmatch(pattern, path)) for path in paths) >= 4
        assert ("arrow: left_fin" if key == "keypoints" else "square") in page.each("td")
        page.click_on(".chips button", "hit")
        page.click_on("#images figure")
        assert page.each(".viewer .errors") if key == "keypoints" else "°, labelled at" in page.text(".viewer ul")


@BOTH
@pytest.mark.parametrize("form", ["coco", "yolo", "labelme"])
def test_drafts_read_back_as_they_were_predicted(model, key, form, run_of, tmp_path):
    lanner, _ = run_of(model)
    package.predict(lanner.folder / "run", lanner.folder / PICTURE, tmp_path / "out", labels=form)
    rows = json.loads((tmp_path / "out/predictions.json").read_text())
    (labels,) = package.Dataset(tmp_path / "out/labelled")
    assert sorted(labels.names) == sorted(row["class"] for row in rows)
    for row in rows:
        label = labels[labels.names.index(row["class"])]
        if key == "obb":
            assert oriented.polygon_of(label.obb).symmetric_difference(oriented.polygon_of(row["obb"])).area < 5
        else:
            expected = np.reshape(row["keypoints"], (-1, 3)) * [1, 1, 0] + [0, 0, 2]
            assert label.keypoints == pytest.approx(expected, abs=0.05)


@BOTH
def test_python_has_the_rows_of_predict(model, key, run_of, tmp_path):
    lanner, _ = run_of(model)
    lanner("predict", "run", PICTURE, "--out", tmp_path, "--track")
    loaded = package.load(lanner.folder / "run")
    (found,) = loaded.stream([lanner.folder / PICTURE], track=True)
    found = pickle.loads(pickle.dumps(found))
    for ours, row in zip(found.to_coco(), json.loads((tmp_path / "predictions.json").read_text()), strict=True):
        assert ours[key] == pytest.approx(row[key], abs=0.02)
    assert getattr(found, key).shape == ((2, 3, 3) if key == "keypoints" else (2, 5))
    assert (getattr(found[::-1], key)[0] == getattr(found, key)[1]).all()
    assert (getattr(package.Tracker(0).update(found), key) == getattr(found, key)).all()
    assert found.plot() != dataclasses.replace(found, **{key: None}).plot()
    if key == "keypoints":
        assert loaded.skeletons == {"arrow": package.Skeleton(list(POINTS), [(0, 1), (0, 2)])}
    else:
        assert found.corners[0] == pytest.approx(
            np.roll(oriented.polygon_of(found.obb[0]).exterior.coords[:4], 1, 0), abs=1e-3
        )


def test_a_track_never_takes_a_class_with_other_points():
    def seen(name, skeletons):
        box, points = np.float32([[0, 0, 50, 50]]), np.ones((1, 2, 3), np.float32)
        label = np.array([name == "b"], np.int64)
        return package.Detections(box, np.float32([1]), label, [name], None, keypoints=points, skeletons=skeletons)

    for names, expected in (["hub", "tip"], ["a"]), (["hub"], ["b"]):
        skeletons = {"a": package.Skeleton(["hub", "tip"]), "b": package.Skeleton(names)}
        tracker = package.Tracker()
        assert [tracker.update(seen(name, skeletons)).names for name in "aab"][-1] == expected


def test_tiles_give_shapes_in_the_whole_pictures_pixels(run_of):
    for model, key in (POSE, "keypoints"), (OBB, "obb"):
        lanner, _ = run_of(model)
        large = Image.new("RGB", (384, 288), Image.open(lanner.folder / PICTURE).getpixel((0, 0)))
        large.paste(Image.open(lanner.folder / PICTURE), (256, 192))
        loaded = package.load(lanner.folder / "run")
        alone, tiled = loaded.predict(lanner.folder / PICTURE), loaded.predict(large, tile=128)
        name = "arrow" if key == "keypoints" else "bar"
        first, second = (getattr(found[found.names.index(name)], key)[..., :2] for found in (alone, tiled))
        assert second - [256, 192] == pytest.approx(first, abs=5)


def test_they_go_to_pandas_and_supervision(tmp_path, in_pypi_python):
    for task in "keypoints", "oriented":
        write_arrows(tmp_path / task, task, (("train", 4), ("val", 2)))
    code = """
import lanner, supervision
posed, turned = lanner.Dataset("keypoints")[0], lanner.Dataset("oriented")[0]
table, points = posed.to_pandas(), posed.to_supervision_keypoints()
assert table["tip_x"].isna().tolist() == [False, True] and table["tip_x"][0] == points.xy[0, 0, 0] > 0
assert points.confidence.tolist() == [[1, 1, 1], [0, 0, 0]] and not len(posed[:0].to_supervision_keypoints())
corners = turned.to_supervision()["xyxyxyxy"]
assert abs(corners.min(1) - turned.boxes[:, :2]).max() < 0.01
assert turned.to_pandas()["degrees"].tolist() == turned.obb[:, 4].tolist()
assert supervision.OrientedBoxAnnotator().annotate(0 * turned.source.pixels(), turned.to_supervision()).any()
"""
    in_pypi_python("-c", code)
