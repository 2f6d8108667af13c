"""`lanner audit`, its page, and `convert --apply`."""

import base64
import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from blobs import write_blobs
from programs import PATIENCE, work_clock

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


def test_the_page_takes_decisions_by_keyboard(audited, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("there is no Chromium")
    lanner, suspects = audited
    # Its policy allows no script but its own, so the test's goes into a copy without that.
    page = re.sub(
        r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", (lanner.folder / "audit/audit.html").read_text()
    )
    (tmp_path / "page.html").write_text(
        page
        + """<script>addEventListener("load", () => setTimeout(() => {
          URL.createObjectURL = blob => { blob.text().then(text => document.title = btoa(text)); return "#"; };
          HTMLAnchorElement.prototype.click = () => {};
          for (const key of "ars") document.dispatchEvent(new KeyboardEvent("keydown", {key}));
        }, 500))</script>"""
    )
    flags = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"
    shown = subprocess.check_output(
        [browser, *flags, "--virtual-time-budget=9000", "--dump-dom", tmp_path / "page.html"],
        text=True,
        timeout=PATIENCE,
    )
    saved = json.loads(base64.b64decode(re.search("<title>(.*?)</title>", shown)[1]))["suspects"]
    assert saved == [suspects[0] | {"accepted": True}, suspects[1] | {"accepted": False}, *suspects[2:]]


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
