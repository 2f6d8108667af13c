"""The second round: thresholds by class, predictions to work with, more data, and comparing runs."""

import json
import re
import shutil

import pytest
from blobs import QUICK, SMALLEST, write_blobs
from PIL import Image
from programs import work_clock
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors import safe_open
from shown_pages import shown


@pytest.fixture
def trained(run_of, lanner):
    """A Program with `data` and a good `run`, and that run's report."""
    source, report = run_of("yolov6-n")
    for name in "data", "run":
        (lanner.folder / name).symlink_to(source.folder / name)
    return lanner, report


def found_by(lanner, *options, images="data/val/images"):
    lanner("predict", "run", images, "--out", "found", "--no-pictures", *options)
    return json.loads((lanner.folder / "found/predictions.json").read_text())


def test_each_class_has_a_threshold_which_predict_uses(trained):
    lanner, report = trained
    own = {one["name"]: one["threshold"] for one in report["details"]["bbox"]["classes"]}
    with safe_open(lanner.folder / "run/best.safetensors", "pt") as weights:
        assert json.loads(weights.metadata()["lanner_model"])["class_thresholds"] == pytest.approx(list(own.values()))
    everything = found_by(lanner, "--threshold", 0)
    assert found_by(lanner) == [row for row in everything if row["score"] >= own[row["class"]] - 1e-6] != everything
    wanted = [row for row in everything if row["class"] == "green" and row["score"] >= 0.05]
    assert found_by(lanner, "--threshold", "red=1,green=0.05") == wanted != []
    assert found_by(lanner, "--threshold", 0.05, "--only", "green") == wanted
    said = lanner("predict", "run", "data/val/images/0.jpg", "--out", "found", "--threshold", "red=1,green=0.05").stdout
    assert "at thresholds of 0.05 to 1.00 by class" in said
    assert len(found_by(lanner, "--threshold", 0, "--iou", 0.05)) < len(everything)
    classes = lanner.json("eval", "run", "--threshold", "red=1")["details"]["bbox"]["classes"]
    assert (classes[0]["recall"], classes[1]["recall"] > 0) == (0, True)
    assert "precision  recall" in lanner("eval", "run").stdout


def test_options_that_would_mislead_are_refused(trained):
    lanner, _ = trained
    for options, advice in (
        (("--classes", "green,red"), "--only"),
        (("--only", "gren"), '"green"'),
        (("--imgsz", "64"), "--size"),
        (("--half",), "--precision"),
    ):
        assert advice in lanner("predict", "run", "data/val/images", "--out", "found", *options, expect=2).stderr


def test_images_are_ranked_by_what_they_would_teach(trained):
    lanner, _ = trained
    shutil.copytree(lanner.folder / "data/val/images", lanner.folder / "new")
    Image.new("RGB", (200, 150), (30, 30, 30)).save(lanner.folder / "new/blank.jpg")
    best = max(found_by(lanner, images="new"), key=lambda row: row["score"])
    rows = found_by(
        lanner, "--threshold", best["score"] - 1e-3, "--only", best["class"], "--labels", "coco", images="new"
    )
    ranking = json.loads((lanner.folder / "found/to-label.json").read_text())["to_label"]
    assert len(ranking) == 7
    assert [one["doubt"] for one in ranking] == sorted((one["doubt"] for one in ranking), reverse=True)
    doubts = {one["file"]: one["doubt"] for one in ranking}
    assert doubts[best["file"]] > 0.9 > 0.1 > doubts["new/blank.jpg"]
    drafted = json.loads(next((lanner.folder / "found/labelled").rglob("*.json")).read_text())["annotations"]
    assert [one["score"] for one in drafted] == pytest.approx([row["score"] for row in rows], abs=1e-3)


def test_saved_results_and_predictions_are_judged_alike(trained):
    lanner, report = trained
    lanner("convert", "data", "--to", "coco", "--out", "coco")
    truth = next(
        file for file in (lanner.folder / "coco").rglob("*.json") if "val" in str(file.relative_to(lanner.folder))
    )
    judged = lanner.json("eval", "run", "coco", "--save-results", "results.json")
    assert [one["objects"] for one in judged["per_image"]] == [1] * 6
    oracle = COCOeval(COCO(truth), COCO(truth).loadRes(str(lanner.folder / "results.json")), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    assert oracle.stats[0] == pytest.approx(judged["metrics"]["bbox"]["AP"], abs=1e-6)
    assert oracle.stats[0] == pytest.approx(report["metrics"]["bbox"]["AP"], abs=0.02)
    images = next(
        file.parent for file in (lanner.folder / "coco").rglob("*.jpg") if "val" in str(file.relative_to(lanner.folder))
    )
    found_by(lanner, "--threshold", 0, images=images)
    again = lanner.json("eval", "--truth", truth, "--results", "found/predictions.json")
    assert again["metrics"]["bbox"]["AP50"] == pytest.approx(oracle.stats[1], abs=0.02)


def test_eval_remembers_the_runs_data_and_class_map(lanner):
    write_blobs(lanner.folder / "data")
    report = lanner.json("train", "data", "--out", "run", *QUICK, "--steps", 30, "--class-map", "red=blob,green=blob")
    assert report["metrics"]["bbox"]["AR100"] > 0
    for words in (), ("data",):
        assert lanner.json("eval", "run", *words)["metrics"] == report["metrics"]
    assert report["limits"][0]["code"] == "too-short"
    assert len(list((lanner.folder / "run/checkpoints").glob("step-*"))) == 1
    lanner("train", "data", "--out", "run", "--steps", 32, "--extend", "--eval-every", 0)
    best, last = (safe_open(lanner.folder / f"run/{name}.safetensors", "pt") for name in ("best", "last"))
    assert all(best.get_tensor(name).equal(last.get_tensor(name)) for name in last.keys())  # noqa: SIM118


def test_more_data_keeps_the_split_and_names_lost_classes(lanner):
    def validation_of(run):
        return set(json.loads((lanner.folder / run / "dataset.json").read_text())["splits"]["val"])

    data = write_blobs(lanner.folder / "data", splits=(("train", 40),))
    aside = lanner.folder / "aside"
    shutil.copytree(data, aside)
    for index in range(20, 40):
        (data / f"train/images/{index}.jpg").unlink()
        (data / f"train/labels/{index}.txt").unlink()
    lanner("train", data, "--out", "first", *SMALLEST, "--steps", 1)
    shutil.copytree(aside, data, dirs_exist_ok=True)
    more = ("--weights", "first", "--size", 64, "--batch", 2, "--seed", 5)
    assert "classes-dropped" not in lanner("train", data, "--out", "second", *more, "--steps", 1, "--json").codes
    old = {f"train/images/{index}.jpg" for index in range(20)}
    assert validation_of("second") & old == validation_of("first") != validation_of("second")
    lost = lanner("plan", aside, *more, "--class-map", "green=-", "--json").diagnostic("classes-dropped")
    assert "green" in lost["message"]
    assert f"lanner train {data} {aside}" in lost["help"]


def test_compare_tells_a_difference_from_noise(trained):
    lanner, report = trained
    lanner("train", "data", "--out", "<b>short", *SMALLEST, "--steps", 2)
    compared = lanner.json("compare", "run", "<b>short", "run/best.safetensors", "--out", "both.html")
    first, short, same = compared["all"]["runs"]
    assert first["AP"] == pytest.approx(report["metrics"]["bbox"]["AP"], abs=1e-6)
    assert (short["verdict"], same["verdict"], same["interval"]) == ("worse", "noise", [0, 0])
    assert short["interval"][0] < short["difference"] < short["interval"][1] < 0
    assert compared["recipe"]["steps"] == ["200", "2", "200"]
    assert "model" not in compared["recipe"]
    assert "<b>short" not in (lanner.folder / "both.html").read_text()
    assert lanner("compare", "run", "--json", expect=2).codes == ["missing-argument"]
    assert compared["take"] in ("run", "run/best.safetensors")
    assert len(compared["frames_per_second"]) == 3


def test_compare_opens_with_the_run_to_take(trained, tmp_path):
    lanner, _ = trained
    lanner("train", "data", "--out", tmp_path / "<b>short", *SMALLEST, "--steps", 2)
    printed = lanner("compare", tmp_path / "<b>short", "run", "--out", tmp_path / "both.html").stdout
    assert printed.startswith("Take run: it beats ")
    assert re.search(r"^run +box AP +frames a second +precision +recall +F1 +count error$", printed, re.M)
    listed = re.findall(r"^(\d+\.jpg) +[1-9]", printed, re.M)
    with shown(tmp_path / "both.html") as page:
        assert page.text(".verdict") == printed.splitlines()[0]
        assert page.each(".rows .file") == listed[:2] != []
        page.click_on(".rows .abreast")
        page.press("ArrowRight")
        assert page.each(".viewer b") == [listed[1], str(tmp_path / "<b>short"), "run"]
        assert page.each(".viewer figure", "one.querySelectorAll('g.hit').length") == [0, 1]


def test_too_little_time_is_said_before_the_run(lanner):
    write_blobs(lanner.folder / "data")
    lanner.env |= work_clock()
    words = "plan", "data", *SMALLEST, "--json", "--time"
    assert "--time" in lanner.in_least_time(*words[:-2]).diagnostic("too-little-time")["help"]
    assert "too-little-time" not in lanner(*words, "5h").codes


def test_a_model_learns_small_objects_from_tiles(run_of, lanner):
    source = run_of("yolov6-n")[0].folder / "data"
    for split, count in ("train", 4), ("val", 1):
        for kind in "images", "labels":
            (lanner.folder / "large" / split / kind).mkdir(parents=True)
        for index in range(count):
            picture, rows = Image.new("RGB", (1200, 900), (30, 30, 30)), []
            for place in range(6):
                left, top, number = 200 * place, 150 * ((place + index) % 6), 6 * index + place
                picture.paste(Image.open(source / f"{split}/images/{number}.jpg"), (left, top))
                kind, *corners = (source / f"{split}/labels/{number}.txt").read_text().split()
                rows.append(
                    [
                        kind,
                        *(((left, top)[i % 2] / picture.size[i % 2]) + float(own) / 6 for i, own in enumerate(corners)),
                    ]
                )
            picture.save(lanner.folder / f"large/{split}/images/{index}.jpg")
            (lanner.folder / f"large/{split}/labels/{index}.txt").write_text(
                "".join(" ".join(map(str, row)) + "\n" for row in rows)
            )
    shutil.copy(source / "data.yaml", lanner.folder / "large")
    words = (
        "--weights",
        source.parent / "run",
        "--batch",
        8,
        "--steps",
        30,
        "--lr",
        2e-4,
        "--augment",
        "flip,vflip,rot90",
    )
    report = lanner.json("train", "large", "--out", "run", "--tile", 200, *words)
    assert (
        report["metrics"]["bbox"]["AP50"]
        > 0.5
        > 0.2
        > lanner.json("eval", "run", "--tile", 0)["metrics"]["bbox"]["AP50"]
    )
    assert lanner.json("eval", "run")["metrics"]["bbox"]["AP50"] == pytest.approx(
        report["metrics"]["bbox"]["AP50"], abs=0.1
    )
