"""The commands and programs that the manual shows, and a reader's desk to run them on."""

import json
import re
import shlex
import shutil
import subprocess

import foreign_files
import torch
from blobs import write_blobs
from PIL import Image
from programs import BIN
from safetensors.torch import load_file
from test_predict import write_video


def commands_in(text):
    return re.findall(r"^(?:\$ |  )?(?:build/bin/)?lanner (.*)", text, re.MULTILINE)


def blocks_of(page, language=""):
    blocks = re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL)
    return "".join(body for own, body in blocks if own.startswith(language))


def write_other_trainers_files(folder):
    weights = foreign_files.torchvision_model().state_dict()
    torch.save({"model": weights}, folder / "checkpoint.pth")
    foreign_files.write_detectron2_pickle(folder / "model_final.pkl", foreign_files.detectron2_weights(weights))
    subprocess.run([BIN / "model_probe", "yolov6-n", "2", folder / "start.safetensors"], check=True)
    torch.save({"model": foreign_files.as_module(load_file(folder / "start.safetensors"))}, folder / "best.pt")


def lay_desk(folder):
    """All that the manual expects a reader to have, but for a run. Every name of a dataset is of the same one."""
    data = write_blobs(folder / "DATA", (("train", 8), ("val", 2), ("test", 2)), size=(200, 150), outlines=True)
    (folder / "photos").symlink_to(data / "train" / "images")
    for name in "my-data", "my-boxes", "old-data", "custom_dataset", "day1":
        (folder / name).symlink_to(data)
    shutil.make_archive(folder / "day2", "zip", data)
    (folder / "BCCD_Dataset").mkdir()
    (folder / "BCCD_Dataset" / "BCCD").symlink_to(data)
    (folder / "decisions.json").write_text('{"suspects": []}')
    write_other_trainers_files(folder)
    for name in "photo.jpg", "one-more.jpg", "survey.tif":
        Image.open(folder / "photos" / "0.jpg").save(folder / name)
    write_video(folder / "photos", folder / "drive.mp4")
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "segmentation": [[0, 0, 9, 0, 9, 9]], "score": 1}
    truth = {
        "images": [{"id": 1, "width": 9, "height": 9}],
        "categories": [{"id": 1, "name": "red"}],
        "annotations": [row],
    }
    for name, content in ("instances_val", truth), ("truth", truth), ("detections", [row]), ("masks", [row]):
        (folder / f"{name}.json").write_text(json.dumps(content))


def words_for_the_desk(line):
    """With the desk's classes and pictures, with no length, and with the smaller of two like models."""
    line = re.sub(r"--(time|epochs) \S+| > .*", "", line).replace("-rcnn-r50 ", "-rcnn-lite ")
    line = re.sub(r"\bdog\b", "green", re.sub(r"\bcat\b", "red", line))
    line = re.sub(r"\S*://\S*", "drive.mp4", line)  # test_streams.py serves one
    return shlex.split(re.sub(r"\S*/JPEGImages/\S*", "photo.jpg", line), comments=True)
