"""No command replaces or deletes a file that Lanner did not write, and each can be run again over its own output."""

import json
import os
import random
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from blobs import QUICK, write_blobs
from PIL import Image
from programs import CHECKOUT
from safetensors.numpy import save

FFMPEG = CHECKOUT / ".toolchain" / "build" / "bin" / "ffmpeg"
LEDGER = ".lanner-outputs"
YOLO = ("--model", "yolov6-n", *QUICK, "--steps", 1, "--threads", 1)
COMMANDS = {
    "train": ("train", "data", "--out", "out", *YOLO),
    "predict": ("predict", "run", "data/val/images", "film.mp4", "--out", "out", "--threshold", 0),
    "check": ("check", "data", "--preview", "out", "--report", "out/page.html"),
    "eval": ("eval", "run", "data", "--report", "out/page.html"),
    "export": ("export", "run", "--out", "out/model.onnx", "--profile", "epd"),
}


@pytest.fixture(scope="module")
def desk(program_in):
    lanner = program_in()
    write_blobs(lanner.folder / "data", splits=(("train", 4), ("val", 2)))
    lanner("train", "data", "--out", "run", *YOLO)
    subprocess.run([FFMPEG, "-v", "error", "-i", "data/val/images/%d.jpg", "film.mp4"], cwd=lanner.folder, check=True)
    return lanner.folder


@pytest.fixture
def user(desk, lanner):
    shutil.copytree(desk, lanner.folder, dirs_exist_ok=True)
    return lanner


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def users_file(name, rng, desk):
    """What people really keep under such a name."""
    number = rng.randrange(10**6)
    match name.rpartition(".")[2]:
        case "jpg":  # as OpenCV saves it, and so encoded just as a drawn copy is
            return cv2.imencode(".jpg", np.full((72, 96, 3), number % 200, np.uint8))[1].tobytes()
        case "mp4":
            return (desk / "film.mp4").read_bytes()
        case "safetensors":
            return save({"weight": np.full(3, number)})
        case "json":
            rows = [{"file": "0.jpg", "class": "cat", "score": number}]
            return json.dumps(rows if "predictions" in name else {"images": [], "classes": [number]}, indent=1).encode()
        case "yaml":
            return f"model: yolov6-n\nbatch: 2  # mine, {number}\n".encode()
        case "txt":
            return f"__ignore__\n_background_\nthing {number}\n".encode()
    return f"<!doctype html>\nstep,epoch,loss\n{number}\n".encode()


@pytest.mark.parametrize("command", COMMANDS)
def test_only_lanners_files_are_replaced(user, desk, command):
    rng = random.Random(command)
    out = user.folder / "out"
    user(*COMMANDS[command])
    written = contents(out)
    if command == "train":
        (out / "summary.json").unlink()
    assert "name-taken" not in user(*COMMANDS[command], "--json").codes
    names = sorted(name for name in written if not name.endswith((LEDGER, ".lock")))
    assert len(contents(out)) == len(written)

    # Each output in turn is the user's: alone in the folder, or among Lanner's. Pictures come several at a time.
    groups = [[name] for name in names if not name.endswith((".jpg", ".mp4"))]
    groups += filter(None, [[name for name in names if name.endswith((".jpg", ".mp4"))]])
    for number, group in enumerate(groups + groups):
        shutil.rmtree(out)
        beside_own = number >= len(groups)
        mine = {name: users_file(name, rng, desk) for name in group} | {
            ".download.partial": b"mine",
            "a.lanner": b"mine",
        }
        own = {name: content for name, content in written.items() if beside_own and name != "summary.json"}
        for name, content in (own | mine).items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        result = user(*COMMANDS[command], "--json", expect=None)
        assert mine.items() <= contents(out).items(), (group, result.stderr)
        if result.code == 0:
            told = {"name-taken", "not-lanners-file", "report-not-written"} & set(result.codes)
            assert told or group[0].startswith("tensorboard"), group
        else:
            assert result.code == 1, result.stderr
            assert group[0].rpartition("/")[2] in result.stderr + result.stdout


@pytest.mark.parametrize("command", ["predict", "check", "eval", "export"])
def test_an_output_with_one_more_byte_is_its_users(user, command):
    out = user.folder / "out"
    user(*COMMANDS[command])
    for name in sorted({file.suffix: file.name for file in sorted(out.glob("[!.]*"))}.values()):
        own = (out / name).read_bytes()
        (out / name).write_bytes(own + b" ")
        assert {"name-taken", "not-lanners-file"} & set(user(*COMMANDS[command], "--json", expect=None).codes)
        assert (out / name).read_bytes() == own + b" "
        (out / name).write_bytes(own)


def test_outputs_in_a_dataset_hide_nothing_of_it_and_add_nothing(user):
    user("convert", "data", "--to", "labelme", "--out", "days")
    (user.folder / "days/train").rename(user.folder / "days/day1")
    (user.folder / "days/val").rename(user.folder / "days/day2")
    before = user.json("check", "days")
    user("train", "days", "--out", "days/day2", *YOLO)
    for _ in range(2):
        assert user.json("predict", "run", "days", "--out", "days/day1")["images"] == 6
    assert user.json("check", "days") == before
    user("predict", "run", "days/day2", "--out", "days/found", "--labels", "labelme")
    after = user("check", "days", "--json")
    assert after.json["splits"] == before["splits"]
    assert after.diagnostic("drafts-passed-over")["examples"][0]["file"] == "days/found/labelled"


def test_a_run_does_not_take_the_place_of_the_labels(user):
    user("convert", "data", "--to", "coco", "--out", "coco")
    mine = (user.folder / "coco/train").rename(user.folder / "my")
    shutil.copy(user.folder / "coco/annotations/instances_train.json", mine / "dataset.json")
    before = contents(mine)
    refusal = user("train", "my", "--out", "my", *YOLO, "--json", expect=1).diagnostic("not-lanners-file")
    assert refusal["examples"][0]["file"] == "my/dataset.json"
    assert contents(mine) == before
    user("train", "my", "--out", "my/run", *YOLO)


def test_photos_in_the_output_folder_stay_however_often_it_is_used(user):
    out = shutil.copytree(user.folder / "data/train/images", user.folder / "camB")
    for file in out.iterdir():
        cv2.imwrite(file, cv2.imread(file))
        file.chmod(0o444)
    before = contents(out)
    for _ in range(2):
        result = user("predict", "run", "data/val/images", "--out", "camB", "--threshold", 0, "--json")
        assert result.diagnostic("name-taken")["count"] == 2
        assert contents(out).keys() - before.keys() == {"0-2.jpg", "1-2.jpg", "predictions.json", LEDGER}
        assert before.items() <= contents(out).items()
    Image.open(out / "0-2.jpg").rotate(5).save(out / "0-2.jpg")
    user("predict", "run", "data/val/images", "--out", "camB")
    assert (out / "0-3.jpg").exists()


def test_a_device_or_a_folder_is_not_replaced(user):
    os.mkfifo(user.folder / "pipe.html")
    (user.folder / "folder.html").mkdir()
    for name in "pipe.html", "folder.html":
        assert user("check", "data", "--report", name, "--json", expect=1).codes == ["not-lanners-file"]


@pytest.mark.parametrize("name", ["data/annotations/instances_train.json", "data/cat.jpg", "run/report.html"])
def test_the_demo_keeps_out_of_a_users_folder(lanner, name):
    file = lanner.folder / "project" / name
    file.parent.mkdir(parents=True)
    file.write_text("mine")
    assert lanner("demo", "--out", "project", "--json", expect=1).codes == ["not-lanners-file"]
    assert contents(lanner.folder / "project") == {name: b"mine"}


def test_nothing_is_converted_into_its_own_dataset(user):
    user("convert", "data/data.yaml", "--to", "coco", "--out", "coco")
    (user.folder / "empty").mkdir()
    (user.folder / "elsewhere").mkdir()
    (user.folder / "elsewhere/data.yaml").write_text("train: ../data/train/images\nnames: [red, green]\n")
    for data, out in [
        ("data/data.yaml", "data/coco"),
        ("coco/annotations/instances_train.json", "coco/copy"),
        ("elsewhere/data.yaml", "data/train/images/copy"),
    ]:
        assert user("convert", data, "--to", "voc", "--out", out, "--json", expect=1).codes[-1] == "output-in-dataset"
        assert not (user.folder / out).exists()


def test_the_longest_file_name_is_cut_where_it_must_be(user):
    stem = "é" * 125 + "x"
    for kind, suffix in ("images", "jpg"), ("labels", "txt"):
        (user.folder / f"data/train/{kind}/0.{suffix}").rename(user.folder / f"data/train/{kind}/{stem}.{suffix}")
    user("convert", "data", "--to", "labelme", "--out", "labelme")
    assert user.json("check", "labelme")["splits"] == user.json("check", "data")["splits"]
    user("convert", "data", "--to", "yolo", "--out", "yolo")
    assert list((user.folder / "yolo").rglob(f"{stem}.txt"))
    assert user.json("predict", "run", "data/train/images", "--out", "data/train/images")["images"] == 4
