"""report.html, and the events for TensorBoard."""

import csv
import json
import re
import shutil
import signal
import subprocess
import time
from html.parser import HTMLParser

import pytest
from blobs import QUICK, write_blobs
from safetensors import safe_open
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
        "What most limits this model", "Training", "Classes", "Mistakes", "Worst images", "Images",
        "What the network was fed", "Dataset", "Findings", "Recipe and plan", "Recoveries",
    ]  # fmt: skip
    assert {"finished", f"{report['metrics']['segm']['AP']:.3f}"} <= set(page.text_of("b"))
    links = [value for _, attributes in page.elements for name, value in attributes.items() if name in ("src", "href")]
    assert all(link.startswith(("data:image/jpeg;base64,/9j/", "#")) for link in links)
    assert len(page.all("img")) >= 7
    assert set(HOSTILE) <= set(page.text_of("td")) & set(page.text_of("th"))
    assert any(re.match("<i>.jpg .* missed", text) for text in page.text_of("figcaption"))
    assert not any("src" in script for script in page.all("script"))
    assert not page.all("i") + page.all("u") + [meta for meta in page.all("meta") if "refresh" in meta.values()]


def in_browser(file, folder, script=""):
    """The page's HTML after its scripts, and then this one, have run."""
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("there is no Chromium")
    copy = folder / "shown.html"
    copy.write_text(f"{file.read_text()}<script>{script}</script>")
    flags = "--headless", "--no-sandbox", f"--user-data-dir={folder}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"
    return subprocess.check_output(
        [browser, *flags, "--virtual-time-budget=9000", "--dump-dom", copy], text=True, timeout=200
    )


def test_a_browser_draws_the_curves_and_shows_names_as_text(hostile, tmp_path):
    shown = in_browser(hostile[0].folder / "<u>run" / "report.html", tmp_path)
    page = Page(shown)
    assert "<title>mask-rcnn-lite in &lt;u&gt;run</title>" in shown
    assert sum("js-plotly-plot" in one.get("class", "") for one in page.all("div")) == 7
    assert sum(one.get("class") == "js-line" and bool(one.get("d")) for one in page.all("path")) >= 18
    assert set(HOSTILE) <= set(page.text_of("text"))


def test_the_images_are_paged_and_filtered(hostile, tmp_path):
    lanner = hostile[0]
    write_blobs(tmp_path / "data", (("train", 1), ("val", 27)), outlines=True)
    shutil.copy(lanner.folder / "data" / "data.yaml", tmp_path / "data")
    lanner("eval", "<u>run", tmp_path / "data", "--report", tmp_path / "eval.html")
    script = """
      const root = document.querySelector("[data-widget=browser]");
      const [previous, next] = root.querySelectorAll("button"), menu = root.querySelectorAll("select")[1];
      const seen = [], texts = selector => [...root.querySelectorAll(selector)].map(one => one.textContent);
      const look = () => seen.push([...texts("span"), texts("figcaption"), texts("rect")]);
      for (const one of [previous, next, next, next, previous]) { one.click(); look(); }
      menu.selectedIndex = 2;
      menu.dispatchEvent(new Event("change"));
      look();
      document.body.append(element("output", {}, JSON.stringify(seen)));
    """
    shown = Page(in_browser(tmp_path / "eval.html", tmp_path, script))
    places, captions, boxes = zip(*json.loads(shown.text_of("output")[0]), strict=True)
    assert places[:5] == ("1 to 12 of 27", "13 to 24 of 27", "25 to 27 of 27", "25 to 27 of 27", "13 to 24 of 27")
    files = [caption.split()[0] for page in captions[:3] for caption in page]
    assert sorted(files) == sorted(f"{number}.jpg" for number in range(27))
    assert places[5].startswith("1 to ")
    assert {box.split(": ")[1].rsplit(" ", 1)[0] for box in boxes[0]} == set(HOSTILE)
    assert {box.split(": ")[1].rsplit(" ", 1)[0] for box in boxes[5]} == {HOSTILE[1]}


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
    parts = ["What most limits this model", "Classes", "Mistakes", "Worst images", "Images", "Findings"]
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
        shown = lanner(*words).stdout
        assert re.search(r"^green +0 +n/a", shown, re.MULTILINE)
        assert line in shown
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
    assert "stopped" in Page(file.read_text()).text_of("b")
    lanner(*command)
    assert_events_match_the_log(tmp_path / "run")


def test_a_report_that_cannot_be_written_does_not_end_the_run(lanner, tmp_path):
    write_blobs(tmp_path / "data")
    (tmp_path / "run" / "report.html").mkdir(parents=True)
    assert (
        lanner("train", "data", "--out", "run", *QUICK, "--steps", 2, "--json").codes.count("report-not-written") == 1
    )
