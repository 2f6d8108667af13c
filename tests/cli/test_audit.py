"""`lanner audit`, its page, and `convert --apply`."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import work_clock
from shown_pages import shown

SWAPPED, DELETED = "train/images/4.jpg", "train/images/9.jpg"

# The backbone is untrained, which is enough for bright shapes.
AUDIT = "audit", "data", "--out", "audit", "--weights", "none", "--size", 64, "--threads", 1, "--json"


def audit_in_the_time_it_asks_for(lanner, *words):
    refusal = lanner(*AUDIT, *words, "--time", "1s", env=work_clock(), expect=3)
    assert not list(lanner.folder.glob("audit/*"))
    time = re.search(r"--time (\w+)", refusal.diagnostic("time-too-short")["help"])[1]
    return lanner(*AUDIT, *words, "--time", time, env=work_clock(), expect=None)


@pytest.fixture(scope="module")
def audited(program_in):
    """Gives the Program and the suspects."""
    lanner = program_in()
    data = write_blobs(lanner.folder / "data", splits=(("train", 60),))
    label = data / "train/labels/4.txt"
    label.write_text("1" + label.read_text()[1:])
    (data / "train/labels/9.txt").write_text("")
    assert audit_in_the_time_it_asks_for(lanner).code == 0
    return lanner, json.loads((lanner.folder / "audit/audit.json").read_text())["suspects"]


def test_planted_faults_come_first_and_few_others_follow(audited):
    _, suspects = audited
    assert len(suspects) <= 6
    assert [one["score"] for one in suspects] == sorted((one["score"] for one in suspects), reverse=True)
    first = {(one["image"], one["kind"], one["suggested_class"]) for one in suspects}
    assert {(SWAPPED, "wrong-class", "red"), (DELETED, "missing", "green")} <= first


def test_each_suspect_names_its_pictures_content(audited):
    for one in audited[1]:
        assert one["content"] == hashlib.sha256(Path(one["file"]).read_bytes()).hexdigest()[:16]


def decisions_saved_by(page):
    page.value("URL.createObjectURL = (blob) => { window.saved = blob; }; HTMLAnchorElement.prototype.click = () => {}")
    page.press("s")
    return json.loads(page.value("saved.text()"))["suspects"]


def test_the_page_takes_decisions_and_undoes_the_last(audited):
    lanner, suspects = audited
    with shown(file := lanner.folder / "audit/audit.html") as page:
        page.press("a", "r")
        assert decisions_saved_by(page) == [
            suspects[0] | {"accepted": True},
            suspects[1] | {"accepted": False},
            *suspects[2:],
        ]
        page.click_on(".card .choices button:nth-child(2)")
        assert decisions_saved_by(page)[0]["accepted"] is False

        page.visit(file.as_uri())
        page.press("u")
        assert [one["accepted"] for one in decisions_saved_by(page)[:2]] == [True, False]
        assert page.text(".current h3").startswith("1. ")
        page.click_on(".card .abreast")
        page.press("u")
        assert page.text(".viewer h3").startswith("2. ")
        page.press("u", "u")
        assert decisions_saved_by(page) == suspects


def test_decisions_outlast_every_reload(audited):
    with shown(file := audited[0].folder / "audit/audit.html") as page:
        page.press("a", "r")
        for _ in range(40):
            page.visit(file.as_uri())
            assert page.text(".progress") == "1 to change, 1 to keep"


def test_the_buttons_say_what_they_do_and_the_other_labels_are_named(audited, tmp_path):
    text = (audited[0].folder / "audit/audit.html").read_text()
    written = re.search(r'data-widget="audit"><script type="text/plain">(.*?)</script>', text)[1]
    data = json.loads(written)
    first, picture = data["audit"]["suspects"][0], data["pictures"][0]
    names = {"class": "green", "suggested_class": "red", "suggested_bbox": first["bbox"]}
    data["audit"]["suspects"] = [first | names | {"kind": kind} for kind in data["kinds"]]
    data["pictures"] = [picture | {"others": [["neighbour", *picture["crop"][:2], 9, 9]]}] * 4
    (tmp_path / "kinds.html").write_text(text.replace(written, json.dumps(data)))
    with shown(tmp_path / "kinds.html") as page:
        assert page.each(".choices button", "one.firstChild.data") == [
            "Add the label", "Add nothing", "Change to red", "Keep green",
            "Move the box", "Keep the box", "Delete the label", "Keep the label",
        ]  # fmt: skip
        assert page.legible(".card").count("neighbour") == 8


def suspect(kind, image, bbox, name, **more):
    return {
        "file": f"data/train/images/{image}.jpg",
        "kind": kind,
        "bbox": bbox,
        "class": name,
        "accepted": True,
    } | more


def objects_in(lanner, *words):
    shutil.rmtree(lanner.folder / "copy", ignore_errors=True)
    lanner("convert", "data", "--to", "coco", "--out", "copy", *words)
    coco = json.loads(next((lanner.folder / "copy").rglob("*.json")).read_text())
    names = {one["id"]: one["name"] for one in coco["categories"]}
    return {
        int(re.search(r"(\d+)\.jpg", image["file_name"])[1]): [
            (names[one["category_id"]], one["bbox"]) for one in coco["annotations"] if one["image_id"] == image["id"]
        ]
        for image in coco["images"]
    }


def test_only_accepted_decisions_change_the_copy(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 6),))
    files = {file: file.read_bytes() for file in data.rglob("*.*")}
    before = objects_in(lanner)
    box, new = {image: objects[0][1] for image, objects in before.items()}, [1, 2, 30, 20]
    decisions = [
        suspect("missing", 0, new, "green"),
        suspect("wrong-class", 1, box[1], "green", suggested_class="red"),
        suspect("misplaced", 2, box[2], "red", suggested_bbox=new),
        suspect("spurious", 3, box[3], "green"),
        suspect("spurious", 4, box[4], "red", accepted=False),
        suspect("spurious", 5, box[5], "green", accepted=None),
    ]
    (lanner.folder / "decisions.json").write_text(json.dumps({"suspects": decisions}), encoding="utf-8-sig")
    changed = {0: [*before[0], ("green", new)], 1: [("red", box[1])], 2: [("red", new)], 3: []}
    assert objects_in(lanner, "--apply", "decisions.json") == before | changed
    assert {file: file.read_bytes() for file in data.rglob("*.*")} == files

    for wrong in (
        {"suspects": [suspect("spurious", 3, new, "green")]},
        {"suspects": [suspect("missing", 77, new, "red")]},
        [],
    ):
        (lanner.folder / "wrong.json").write_text(json.dumps(wrong))
        result = lanner(
            "convert", "data", "--to", "coco", "--out", "never", "--apply", "wrong.json", "--json", expect=1
        )
        assert "bad-decisions" in result.codes
        assert not (lanner.folder / "never").exists()


def test_models_that_learn_nothing_write_no_list(lanner):
    data = write_blobs(lanner.folder / "data", splits=(("train", 24),), size=(32, 32))
    for index in range(24):
        (data / f"train/labels/{index}.txt").write_text(f"0 {0.1 + index % 5 / 5} {0.1 + index // 5 / 5} 0.15 0.15\n")
    result = audit_in_the_time_it_asks_for(lanner, "--size", 32)
    assert (result.code, result.codes[-1]) == (1, "weak-audit")
    assert not list(lanner.folder.glob("audit/*"))


def test_too_few_images_are_refused(lanner):
    write_blobs(lanner.folder / "data", splits=(("train", 2),))
    assert "too-few-to-audit" in lanner("audit", "data", "--out", "audit", "--json", expect=1).codes
