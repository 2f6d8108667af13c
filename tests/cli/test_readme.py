"""The README's commands and its Python, word for word, with the default model and its published weights.

Only the clock is changed: on the work clock, the README's ten minutes are about a hundred steps.
"""

import json
import shlex

import numpy as np
import onnxruntime
import pytest
from blobs import label_of, share_found, write_blobs
from manual_pages import blocks_of, commands_in
from PIL import Image, ImageDraw
from programs import CHECKOUT, work_clock
from published import DINOV2, published_dinov2
from test_predict import rows_in, write_video

README = CHECKOUT / "README.md"


def write_drive(folder):
    """A red box that crosses x = 40 from left to right."""
    (folder / "frames").mkdir()
    for number in range(12):
        frame = Image.new("RGB", (96, 72), (30, 30, 30))
        ImageDraw.Draw(frame).rectangle((1 + 5 * number, 20, 35 + 5 * number, 48), fill="red")
        frame.save(folder / f"frames/{number}.jpg")
    write_video(folder / "frames", folder / "drive.mp4")


@pytest.fixture(scope="module")
def done(program_in):
    """The reader's folder after the commands, and what each printed."""
    lanner = program_in()
    folder = lanner.folder
    (folder / "cache" / DINOV2).parent.mkdir(parents=True)
    (folder / "cache" / DINOV2).symlink_to(published_dinov2(folder))
    data = write_blobs(folder / "all", (("train", 24), ("val", 6), ("unseen", 8)))
    (data / "unseen").rename(folder / "unseen")
    (data / "data.yaml").write_text("train: train/images\nval: val/images\nnames: [red, green]\n")
    data.rename(folder / "my-data")
    (folder / "photos").symlink_to(folder / "unseen/images")
    (folder / "photo.jpg").symlink_to(folder / "photos/0.jpg")
    write_drive(folder)
    printed = {}
    for line in commands_in(blocks_of(README)):
        words = shlex.split(line, comments=True)
        result = lanner(*words, env=work_clock(2e-4) if words[0] == "train" else None)
        printed[words[words.index("--out") + 1]] = result.stdout
    return folder, printed


def test_the_default_model_learns_in_its_time(done):
    summary = json.loads((done[0] / "run/summary.json").read_text())
    assert (summary["recipe"]["model"], summary["recipe"]["weights"]) == ("quick", "dinov2")
    assert (summary["status"], summary["recoveries"]) == ("finished", [])
    assert 8 * 60 < summary["seconds"] <= 10 * 60
    assert summary["metrics"]["bbox"]["AP"] > 0.7


def test_it_finds_and_draws_the_object_of_each_new_photo(done):
    folder = done[0]
    photos = list((folder / "unseen/images").iterdir())
    rows = rows_in(folder / "found")
    assert (len(rows), share_found(rows, photos)) == (len(photos), 1)
    for photo in photos:
        before, after = (np.asarray(Image.open(file), int) for file in (photo, folder / "found" / photo.name))
        assert np.abs(after - before).max() > 100


def test_it_counts_what_crosses_the_line(done):
    rows = rows_in(done[0] / "counted")
    assert [(row["frame"], row["class"], row["track_id"]) for row in rows] == [(frame, "red", 1) for frame in range(12)]
    assert ["red", "1", "1", "0"] in [line.split() for line in done[1]["counted"].splitlines()]


def test_the_exported_file_finds_them_in_onnx_runtime(done):
    session = onnxruntime.InferenceSession(done[0] / "model.onnx")
    for photo in (done[0] / "unseen/images").iterdir():
        boxes, labels, scores = session.run(["boxes", "labels", "scores"], {"image": np.asarray(Image.open(photo))})
        name, box = label_of(photo)
        assert (("red", "green")[labels[0]], scores[0] > 0.5) == (name, True)
        assert boxes[0] == pytest.approx(box, abs=4)


def test_the_python_is_the_same(done, monkeypatch):
    """So its `train` finds the command's run finished."""
    monkeypatch.chdir(done[0])
    monkeypatch.setenv("LANNER_CACHE", str(done[0] / "cache"))
    weights = done[0] / "run/last.safetensors"
    written = weights.stat().st_mtime_ns
    exported = (done[0] / "model.onnx").rename(done[0] / "by-the-command.onnx")
    exec(blocks_of(README, "python"), {})
    assert weights.stat().st_mtime_ns == written
    assert (done[0] / "model.onnx").read_bytes() == exported.read_bytes()
    ours, theirs = (np.asarray(Image.open(done[0] / file), int) for file in ("found.jpg", "found/0.jpg"))
    assert np.abs(ours - theirs).mean() < 3
