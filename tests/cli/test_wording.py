"""What people read when they make a mistake, on the command line and in Python, and how lines fit a terminal."""

import fcntl
import json
import logging
import os
import pickle
import pty
import re
import struct
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from blobs import write_blobs
from lanner._wording import in_python
from programs import CHECKOUT

import lanner as package


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("predict --agnostic-nms", "--row-per-class"),
        ("predict --show", "no window"),
        ("export --format onnx", "writes ONNX"),
        ("train --classes 0", "--class-map"),
        ("train data epochs=3", "write it as --epochs N"),
        ("train data --micro_batch 3", "write it as --micro-batch N"),
        ("predict model=best.pt photo.jpg", "give the model first"),
        ("train --track", "an option of predict;"),
        ("train --epoch 3", "the nearest is --epochs;"),
        ("predict --treshold 1", "the nearest is --threshold;"),
        ("predict --colourful", "help: see lanner predict --help"),
        ("predict run a --out b --labels xml", "help: the choices are"),
        ("val", "lanner eval"),
        ("detect train", "lanner train"),
        ("track", "--track"),
        ("trian", "the nearest is train;"),
        ("frobnicate", "help: lanner --help"),
        ("explain nothing-like-it", "help: `lanner explain`"),
    ],
)
def test_a_wrong_word_gets_advice_or_none(lanner, words, advice):
    said = lanner(*words.split(), expect=2).stderr
    assert advice in said
    assert ("nearest" in said) == ("nearest" in advice)


@pytest.mark.parametrize(("key", "advice"), [("imgsz", "--size"), ("epohcs", '"epochs"'), ("zebra", "lanner train")])
def test_so_does_a_wrong_key_in_a_file(lanner, key, advice):
    (lanner.folder / "own.yaml").write_text(f"{key}: 1\n")
    assert advice in lanner.json("plan", "data", "--config", "own.yaml", expect=2)["diagnostics"][0]["help"]


def test_advice_on_other_trainers_words_names_only_what_there_is(lanner):
    commands = re.findall(r"^  ([a-z]+)  ", lanner("--help").stdout, re.MULTILINE)
    options = set(re.findall(r"--[a-z-]+", (CHECKOUT / "docs" / "options.md").read_text()))
    table = re.sub("//.*", "", (CHECKOUT / "src/lanner/base/peer_words.cpp").read_text())
    assert set(re.findall(r"--[a-z-]+", table)) <= options
    assert {"train", "eval"} <= set(re.findall(r"`lanner (\w+)", table)) <= set(commands)


def on_a_terminal(lanner, columns, *words):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with lanner.start(*words, stdout=terminal, stderr=terminal, env={"TERM": "xterm", "NO_COLOR": ""}):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how a terminal ends
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return re.sub(r"\x1b\[[\d;]*m|\r", "", shown.decode())


@pytest.mark.parametrize("columns", [60, 80])
@pytest.mark.parametrize("words", ["train --help", "detect train", "predict --show", "explain"])
def test_lines_break_between_words_on_a_terminal_only(lanner, words, columns):
    piped = lanner(*words.split(), expect=None)
    text, shown = piped.stdout + piped.stderr, on_a_terminal(lanner, columns, *words.split())
    assert max(map(len, text.splitlines())) > columns
    assert shown.split() == text.split()
    long = [line for line in shown.splitlines() if len(line) > columns]
    assert [line for line in long if not re.fullmatch(r" +(lanner .*|`[^`]*`\S*)", line)] == []
    assert all(line.count("`") % 2 == 0 for line in shown.splitlines())
    assert len(re.findall(r"^\S", shown, re.MULTILINE)) == len(re.findall(r"^\S", text, re.MULTILINE))


def test_a_tables_last_column_wraps_under_itself_and_json_not_at_all(lanner):
    assert re.search(r"^  DATA\.\.\.( +)a dataset.*\n {9}\1\S", on_a_terminal(lanner, 80, "train", "--help"), re.M)
    assert json.loads(on_a_terminal(lanner, 40, "explain", "--json")) == lanner.json("explain")


def test_a_start_from_a_run_is_told_in_plain_words(run_of):
    lanner, _ = run_of("yolov6-n")
    note = lanner.json("plan", "data", "--weights", "run", "--class-map", "green=lime")["diagnostics"][-1]["message"]
    assert note == (
        f"starting from the yolov6-n model in {lanner.folder}/run/best.safetensors; "
        "it keeps what it knows of red, and 1 other class starts afresh"
    )


# Python.


@pytest.fixture(scope="module")
def model(run_of):
    return package.load(run_of("yolov6-n")[0].folder / "run")


PICTURE = np.zeros((32, 32, 3), np.uint8)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda model: model.predict(PICTURE, track=True), "Model.predict() takes no keyword `track`: give it to "),
        (lambda model: model.predict([], track=True), "Model.stream()"),
        (lambda model: model.predict(PICTURE, device="cpu"), "lanner.load()"),
        (lambda model: model.predict(PICTURE, stream=True), "Model.stream()"),
        (lambda model: model.predict(PICTURE, classes=[0]), "give their names to `only`"),
        (lambda model: model.stream("film.mp4", conf=0.3), "the least score is `threshold`"),
        (lambda _: package.train("data", "run", epoch=3), "the nearest is `epochs`"),
        (lambda _: package.train("data", "run", resume=True), "make the same call again"),
        (lambda _: package.export("run", "a.onnx", format="onnx"), '`profile="fixed"`'),
        (lambda _: package.load("run", zebra=1), "its keywords are model, device"),
        (lambda _: package.load(3), "`model` of lanner.load() cannot be int: give a path or what `train` returns"),
        (lambda _: package.load({"status": "stopped"}), "cannot be dict"),
        (lambda _: package.load(["a", "b"]), "cannot be list of str"),
        (lambda _: package.check({"path": "data"}), "give a path or a list of paths"),
        (lambda _: package.check(None), "cannot be None"),
        (lambda _: package.check("data", progress="yes"), "give a function or bool"),
        (lambda _: package.train("data", 1), "`out`"),
        (lambda _: package.train("data", "run", batch=2.5), "give int"),
        (lambda _: package.train("data", "run", steps=True), "cannot be bool"),
        (lambda _: package.train("data", "run", weights=7), "give a path"),
        (lambda _: package.compare("a", 2), "`runs`"),
        (lambda model: package.export(model, "a.onnx"), "cannot be Model"),
        (lambda model: model.predict(PICTURE, threshold=[0.5]), "cannot be list of float"),
        (lambda model: model.predict(PICTURE, only={"red": 1}), "cannot be dict"),
        (lambda model: model.predict(7), "an image cannot be int"),
        (lambda model: model.predict({"image": PICTURE}), "an image cannot be dict"),
        (lambda model: model.predict([[1, 2], [3]]), "an image cannot be list"),
        (lambda model: model.predict(PICTURE / 255), "float64"),
        (lambda model: model.stream(0.5), "`source`"),
        (lambda model: model.predict(PICTURE).save(None), "`file`"),
        (lambda _: package.Tracker().update([[0, 0, 9, 9]]), "give Detections"),
    ],
)
def test_a_wrong_keyword_or_type_is_a_type_error(model, call, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TypeError, match=re.escape(text)) as raised:
        call(model)
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, package.UsageError)
    assert error.code in ("unknown-option", "bad-value")
    assert "--" not in str(error)
    assert list(tmp_path.iterdir()) == []


def test_numpys_values_and_the_command_lines_texts_are_no_wrong_types(model, run_of):
    photo = run_of("yolov6-n")[0].folder / "data/val/images/0.jpg"
    results = [
        model.predict(photo, threshold=threshold, max_detections=most, only=only, iou=None).to_dicts()
        for threshold, most, only in (
            (0.25, 1, ["red"]),
            (np.float32(0.25), np.int64(1), np.array(["red", "red"])),
            ("0.25", "1", "red"),
            ({"red": 0.25}, 1, {"red"}),
        )
    ]
    assert len(results[0]) == 1
    assert results == results[:1] * 4


def test_the_librarys_errors_and_warnings_name_keywords(model, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("LANNER_CACHE", str(tmp_path / "cache"))
    with pytest.raises(package.UsageError, match=r'`only` names "cat".*\nhelp: give names from among "red", "green"'):
        model.predict(PICTURE, only=["cat"])
    with pytest.raises(package.UsageError, match='`time` cannot be "2"'):
        package.train("data", tmp_path / "run", time=2)
    with pytest.raises(package.RefusedError, match=r"not an image") as raised:
        model.predict(b"no picture")
    assert raised.value.code == "damaged-image"
    data = write_blobs(tmp_path / "data")
    Path(data, "data.yaml").write_text("train: train/images\nval: val/images\nnames: [red, Red]\n")
    with caplog.at_level(logging.INFO, "lanner"):
        package.check(data)
    assert ("`class_map" in caplog.text, "--class-map" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("give --time 3m or more, or --model big, which", 'give `time="3m"` or more, or `model="big"`, which'),
        ("--threshold 0.21 finds more.", "`threshold=0.21` finds more."),
        ("add --device cpu.", 'add `device="cpu"`.'),
        ("--top is the number that --labels drafts", "`top` is the number that `labels` drafts"),
        ("as in --labels labelme --top 50", 'as in `labels="labelme"` `top=50`'),
        ("give --extend to go on, or leave --model out", "give `extend=True` to go on, or leave `model` out"),
        ("add --class-map '15=hard hat'", 'add `class_map="15=hard hat"`'),
        ("see `lanner check DATA --preview DIR`", "see `lanner.check(DATA, preview=DIR)`"),
        ("`lanner eval RUN` or `lanner predict --labels`", "`lanner.evaluate(RUN)` or `lanner.predict(labels=...)`"),
        ("run `lanner doctor`, or `docker run --device x` with --gpus all", None),
        ("again: lanner train a --out b", None),
        ('the class "a --size 3" in x/--size, or --size/a', None),
        ("  labels/a --size 3.txt", None),
    ],
)
def test_advice_is_reworded_and_the_users_text_is_not(text, wanted):
    assert in_python(text) == (wanted or text)
