"""report.html, and the events for TensorBoard."""

import csv
import json
import re
import shutil
import signal
import time
from html.parser import HTMLParser

import pytest
from blobs import QUICK, write_blobs
from safetensors import safe_open
from shown_pages import shown
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

HOSTILE = ("<script>document.title='taken'</script>", '"><img src=x onerror=document.write(1)><b>é&amp;')


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem is None and data.strip():
            self.texts.append((self.elements[-1][0], data))

    def all(self, tag):
        return [attributes for own, attributes in self.elements if own == tag]

    def text_of(self, *tags):
        return [text for tag, text in self.texts if tag in tags]


@pytest.fixture(scope="module")
def hostile(program_in):
    """A run whose class names, folder and file names are markup."""
    lanner = program_in()
    data = write_blobs(lanner.folder / "data", (("train", 24), ("val", 6)), outlines=True)
    (data / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {json.dumps(HOSTILE)}\n")
    (data / "val" / "labels" / "0.txt").rename(data / "val" / "labels" / "<i>.txt")
    (data / "val" / "images" / "0.jpg").rename(data / "val" / "images" / "<i>.jpg")
    with (data / "val" / "labels" / "<i>.txt").open("a") as labels:
        labels.write("0 0.01 0.01 0.1 0.01 0.1 0.1\n")  # where there is nothing to find
    return lanner, lanner.json("train", "data", "--out", "<u>run", *QUICK, "--steps", 100, "--eval-every", 50)


def test_a_runs_page_has_every_part_and_needs_no_other_file(hostile):
    lanner, report = hostile
    page = Page((lanner.folder / "<u>run" / "report.html").read_text())
    assert page.text_of("h2") == [
        "Verdict", "Mistakes", "Classes", "Images", "Confusion matrix", "Curves", "Training",
        "Learning rate and memory", "What the network was fed", "Dataset", "Recipe and plan", "Recoveries", "Findings",
    ]  # fmt: skip
    assert {"finished", f"{report['metrics']['segm']['AP']:.3f}"} <= set(page.text_of("b"))
    links = [value for _, attributes in page.elements for name, value in attributes.items() if name in ("src", "href")]
    assert all(link.startswith(("data:image/jpeg;base64,/9j/", "#")) for link in links)
    assert len(page.all("img")) == 6
    assert set(HOSTILE) <= set(page.text_of("td")) & set(page.text_of("th"))
    assert not any("`" in text for _, text in page.texts)
    assert not any("src" in script for script in page.all("script"))
    assert not page.all("i") + page.all("u")
    assert page.all("body") == [{"class": "final"}]


@pytest.fixture(scope="module")
def report_page(hostile):
    with shown(hostile[0].folder / "<u>run" / "report.html") as page:
        yield page


def test_the_first_screen_has_the_verdict_the_classes_and_pictures_of_mistakes(hostile, report_page):
    recall = hostile[1]["reported"]["recall"]
    assert report_page.text(".verdict").startswith(f"It finds {recall:.0%} of the objects")
    for part in ".verdict", "#verdict h3", "#classes table", "#images figure":
        assert report_page.each(part, "one.getBoundingClientRect().bottom")[0] < 650
    assert report_page.value("document.documentElement.scrollHeight") < 3000
    assert report_page.value("document.title") == "mask-rcnn-lite in <u>run"
    assert any(re.search("missed.*<i>.jpg", text) for text in report_page.each("#images figcaption"))
    assert set(report_page.legible("#images")) >= set(HOSTILE)


def test_masks_lie_on_their_labels(report_page):
    report_page.click_on("#images figure", "1 hit")
    centre = "((box) => [box.x + box.width / 2, box.y + box.height / 2])(one.getBBox())"
    ((found,), (label,)) = (report_page.each(f".viewer .{kind} .mask", centre) for kind in ("hit", "label"))
    report_page.press("Escape")
    assert found == pytest.approx(label, abs=8)


def test_the_matrix_adds_up_to_the_table_of_mistakes(report_page):
    counts = {kind: int(count) for kind, _, count in report_page.rows("#mistakes")[1:]}
    header, *rows = report_page.rows("#confusion-matrix")
    for kind in "missed", "misplaced", "duplicate", "false alarm":
        cells = [row[header.index(f"({kind})")] for row in rows] if f"({kind})" in header else None
        cells = cells or next(row[1:] for row in rows if row[0] == f"({kind})")
        assert sum(int(cell) for cell in cells if cell != "·") == counts[kind]
    assert counts["missed"] > 0


def test_curves_show_names_as_text_and_follow_the_dark_mode(report_page):
    def shades():
        styles = "getComputedStyle(document.body).backgroundColor, getComputedStyle(one).fill"
        return [int(re.search(r"\d+", colour)[0]) for colour in report_page.each(".gtitle", f"[{styles}]")[0]]

    report_page.value("document.querySelector('details').open = true")
    report_page.wait_for("document.querySelectorAll('.gtitle').length === 7")
    assert sum(report_page.each("path.js-line", "Boolean(one.getAttribute('d'))")) >= 18
    assert set(HOSTILE) <= set(report_page.each("text"))
    background, title = shades()
    assert background > 200 > 50 > title
    report_page.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    report_page.wait_for(f"!getComputedStyle(document.querySelector('.gtitle')).fill.startsWith('rgb({title},')")
    background, title = shades()
    assert title > 200 > 50 > background


def test_the_images_are_paged_filtered_and_enlarged(hostile, tmp_path):
    lanner = hostile[0]
    write_blobs(tmp_path / "data", (("train", 1), ("val", 15)), outlines=True)
    (tmp_path / "data/val/labels/3.txt").write_text("0 0.01 0.01 0.1 0.01 0.1 0.1\n")
    shutil.copy(lanner.folder / "data" / "data.yaml", tmp_path / "data")
    lanner("eval", "<u>run", tmp_path / "data", "--report", tmp_path / "eval.html")
    with shown(tmp_path / "eval.html") as page:
        files = []
        for place in "1-6", "7-12", "13-15":
            assert page.text(".place").replace("\N{EN DASH}", "-") == f"{place} of 15"
            files += page.each("#images .file")
            page.click_on("[aria-label='Next page']")
        assert sorted(files) == sorted(f"{number}.jpg" for number in range(15))
        page.press("ArrowLeft")

        page.click_on("#images figure")
        assert page.text(".viewer b") == files[6]
        assert page.each(".viewer .frame", "one.clientHeight")[0] > 600
        page.press("ArrowLeft", "ArrowLeft", "ArrowRight", "h")
        assert page.text(".viewer b") == files[5]
        assert page.each(".viewer svg", "getComputedStyle(one).opacity") == ["0"]
        page.press("Escape")
        page.wait_for("!document.querySelector('.viewer')")
        assert page.each("#images .file") == files[:6]

        page.click_on("#classes td", HOSTILE[1])
        assert {text.split(" as ")[-1] for text in page.legible("#images") if " as " not in text} == {HOSTILE[1]}
        page.click_on("#classes td", HOSTILE[1])
        page.click_on(".chips button", "missed")
        assert "3.jpg" in page.each("#images .file")
        assert set(page.each("#images g", "one.classList[0]")) == {"missed"}


def test_predict_and_exported_files_use_the_suggested_threshold(hostile):
    lanner, report = hostile
    mistakes = report["details"]["bbox"]["mistakes"]
    with safe_open(lanner.folder / "<u>run" / "best.safetensors", "pt") as weights:
        assert json.loads(weights.metadata()["lanner_model"])["score_threshold"] == mistakes["threshold"]
    lanner("export", "<u>run", "--out", "model.onnx", "--max-detections", 10)
    for model in "model.onnx", "<u>run":
        found = lanner.json("predict", model, "data/val/images", "--out", "found")
        assert found["threshold"] == mistakes["threshold"]
    assert found["detections"] == round(mistakes["hit"] / mistakes["precision"])
    checkpoint = max((lanner.folder / "<u>run" / "checkpoints").iterdir())
    assert lanner.json("predict", checkpoint, "data/val/images", "--out", "found")["threshold"] == 0.5


def test_check_and_eval_write_their_parts(hostile, evaluate, tmp_path):
    lanner, report = hostile
    judged = lanner.json("eval", "<u>run", "data", "--report", "eval.html")
    for key, wanted in report["details"]["bbox"]["mistakes"].items():
        assert judged["details"]["bbox"]["mistakes"][key] == pytest.approx(wanted, abs=1e-4)
    parts = ["Verdict", "Mistakes", "Classes", "Images", "Confusion matrix", "Curves", "Findings"]
    assert Page((lanner.folder / "eval.html").read_text()).text_of("h2") == parts

    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": 1, "name": "<script>"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}],
    }
    evaluate(truth, [], "--report", "files.html")
    assert "Missed objects." in Page((tmp_path / "files.html").read_text()).text_of("b")

    write_blobs(lanner.folder / "bad", class_id=15)
    lanner("check", "bad", "--report", "check.html", expect=1)
    page = Page((lanner.folder / "check.html").read_text())
    assert "error [class-out-of-range]" in page.text_of("b")
    assert lanner("check", "data", "--report", "data/data.yaml", "--json", expect=2).codes == ["bad-value"]


def test_a_class_with_no_validation_object_is_named(lanner, tmp_path):
    write_blobs(tmp_path / "data", (("train", 8), ("val", 1)))
    line = "Not judged, and not in the AP, since these images have none: green."
    for words in ("train", "data", "--out", "run", *QUICK, "--steps", 2), ("eval", "run"):
        printed = lanner(*words).stdout
        assert re.search(r"^green +0 +n/a", printed, re.MULTILINE)
        assert line in printed
    assert line in Page((tmp_path / "run" / "report.html").read_text()).text_of("p")


def assert_events_match_the_log(run):
    events = EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0}).Reload()
    with (run / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    for tag, column in ("loss/total", "loss"), ("val/AP50", "AP50"), ("run/lr", "lr"):
        logged = {int(row["step"]): float(row[column]) for row in rows if row[column]}
        assert [one.step for one in events.Scalars(tag)] == list(logged)
        assert [one.value for one in events.Scalars(tag)] == pytest.approx(list(logged.values()), rel=1e-4)


def test_tensorboard_reads_the_log(hostile):
    assert_events_match_the_log(hostile[0].folder / "<u>run")


def test_both_are_written_during_training_and_go_on_after_a_stop(lanner, tmp_path):
    write_blobs(tmp_path / "data")
    command = ("train", "data", "--out", "run", *QUICK, "--steps", 80, "--eval-every", 10)
    file = tmp_path / "run" / "report.html"
    with lanner.start(*command) as process:
        while process.poll() is None and not (file.exists() and "Confusion matrix" in (text := file.read_text())):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 75
    assert "training" in Page(text).text_of("b")
    assert Page(text).all("body") == [{"class": "live"}]
    assert "stopped" in Page(file.read_text()).text_of("b")
    lanner(*command)
    assert_events_match_the_log(tmp_path / "run")


def test_a_report_that_cannot_be_written_does_not_end_the_run(lanner, tmp_path):
    write_blobs(tmp_path / "data")
    (tmp_path / "run" / "report.html").mkdir(parents=True)
    assert (
        lanner("train", "data", "--out", "run", *QUICK, "--steps", 2, "--json").codes.count("report-not-written") == 1
    )
