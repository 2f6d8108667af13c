"""Labels that are written for CVAT and Label Studio: as those tools want them, and as Lanner reads them back."""

import json
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from made_data import check, read, scenes, write_coco
from posed_data import POINTS


@pytest.fixture
def drafted(run_of, lanner):
    """Gives the folder of a model's drafts, and its rows."""

    def draft(model, to):
        own = run_of(model)[0].folder
        lanner("predict", own / "run", own / "data/val/images", "--out", to, "--labels", to, "--no-pictures")
        rows = json.loads((lanner.folder / to / "predictions.json").read_text())
        assert len(rows) >= 4
        return lanner.folder / to / "labelled", rows

    return draft


def drafts_in(folder):
    """How many images a converted copy marks as uncorrected."""
    return sum(len(json.loads(file.read_text())["images"]) for file in folder.glob("*.lanner-drafts"))


def pasted(folder):
    """What the instructions end with."""
    return (folder / "README.txt").read_text().rpartition("\n\n")[2]


@pytest.mark.parametrize("to", ["cvat", "label-studio"])
@pytest.mark.parametrize("model", ["yolov6-n", "mask-rcnn-lite", "quick-pose", "live-obb"])
def test_drafts_read_back_as_drafts_and_as_those_of_coco(drafted, lanner, model, to):
    folder, _ = drafted(model, to)
    own, wanted = read(lanner, folder), read(lanner, drafted(model, "coco")[0])
    assert (own.result.json["format"], own.result.json["task"]) == (to, wanted.result.json["task"])
    assert not {"unused-file", "skipped-shape", "loose-point"} & set(own.result.codes)
    assert drafts_in(own.folder) == drafts_in(wanted.folder) == own.result.json["splits"]["train"]["images"]
    for one, other in zip(own.annotations, wanted.annotations, strict=True):
        assert (one["name"], one["file"].name) == (other["name"], other["file"].name)
        for key in "bbox", "keypoints", "obb":
            assert one.get(key, []) == pytest.approx(other.get(key, []), abs=0.05)
        if len(other.get("segmentation", [])) == 1:
            assert one["segmentation"][0] == pytest.approx(other["segmentation"][0], abs=0.05)


def test_cvat_has_a_label_for_each_shape_and_what_its_importer_requires(drafted):
    folder, rows = drafted("quick-pose", "cvat")
    labels = {one["name"]: one for one in json.loads(pasted(folder))}
    assert {name: one["type"] for name, one in labels.items()} == {
        "arrow": "any",
        "arrow points": "skeleton",
        "ball": "any",
    }
    joints = ElementTree.fromstring(f"<svg>{labels['arrow points']['svg']}</svg>").findall("circle")
    names = [one["name"] for one in labels["arrow points"]["sublabels"]]
    assert [one.get("data-label-name") for one in joints] == names == list(POINTS)
    images = ElementTree.parse(folder / "annotations.xml").findall("image")
    assert [one.get("id") for one in images] == [str(number) for number in range(8)]
    assert {one.get("name") for one in images} == {file.name for file in (folder / "images").iterdir()}
    assert sum(len(image.findall("box")) for image in images) == len(rows)
    assert any(image.findall("skeleton") for image in images)
    for image in images:
        assert {shape.get("label") for shape in image} <= labels.keys()
        for skeleton in image.findall("skeleton"):
            assert len(image.findall(f"box[@group_id='{skeleton.get('group_id')}']")) == 1
            assert [set(one.attrib) for one in skeleton] == [{"label", "outside", "occluded", "points"}] * len(POINTS)


def test_label_studio_has_predictions_that_fit_its_interface_and_only_submitted_ones_come_back(drafted, lanner):
    folder, rows = drafted("live-obb", "label-studio")
    tool = ElementTree.fromstring(pasted(folder)).find("RectangleLabels")
    tasks = json.loads((folder / "tasks.json").read_text())
    results = [one for task in tasks for one in task["predictions"][0]["result"]]
    for one, row in zip(results, rows, strict=True):
        value, sides = one["value"], np.array([one["original_width"], one["original_height"]]) / 100
        assert (one["from_name"], one["to_name"]) == (tool.get("name"), tool.get("toName"))
        assert value["rectanglelabels"] == [row["class"]] == [tool.find(f"*[@value='{row['class']}']").get("value")]
        assert (one["score"], 0 <= value["rotation"] < 360) == (pytest.approx(row["score"], abs=1e-3), True)
        # It turns clockwise about its first corner.
        half = complex(*sides * [value["width"], value["height"]]) / 2 * np.exp(1j * np.radians(value["rotation"]))
        assert complex(*sides * [value["x"], value["y"]]) + half == pytest.approx(complex(*row["obb"][:2]), abs=0.05)
    exported = [task | {"annotations": task["predictions"][: number < 3]} for number, task in enumerate(tasks)]
    (folder / "tasks.json").write_text(json.dumps(exported))
    assert check(lanner, folder).diagnostic("unfinished-image")["count"] == len(tasks) - 3


def test_peoples_labels_are_annotations_whose_addresses_lead_to_their_pictures(lanner, tmp_path):
    write_coco(tmp_path / "data", scenes(stem="é {split}&{index}+%41#"))
    lanner("convert", "data", "--to", "label-studio", "--out", "out")
    tasks = json.loads((tmp_path / "out/tasks.json").read_text())
    assert [set(task) for task in tasks] == [{"data", "annotations"}] * 24
    for task in tasks:
        query = task["data"]["image"].removeprefix("/data/local-files/?d=")
        assert not set(query) & set("&+# ")
        assert (tmp_path / "out" / unquote(query)).is_file()
