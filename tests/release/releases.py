"""Builds each released commit from git history, and has it write the files that today's build must still open."""

import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from blobs import write_blobs

CHECKOUT = Path(__file__).resolve().parents[2]
COMMITS = [line for line in Path(__file__).with_name("releases.txt").read_text().splitlines() if line[0] != "#"]
# One of each family. CondInst's weights have format version 2, and the others' version 1.
MODELS = ["faster-rcnn-lite", "mask-rcnn-lite", "solov2-lite", "condinst-lite", "yolov6-n"]
PROFILES = {"standard": (), "epd": ("--profile", "epd"), "raw": ("--raw",)}
STEPS = 90


@dataclass(frozen=True)
class Build:
    root: Path

    def environment(self, folder):
        own = {"LANNER_CACHE": folder / "cache", "HF_HUB_OFFLINE": "1", "PYTHONPATH": self.root / "build" / "python"}
        return os.environ | own

    def start(self, folder, *words):
        command = [self.root / "build" / "bin" / "lanner", *map(str, words), "--json"]
        return subprocess.Popen(
            command, cwd=folder, env=self.environment(folder), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def __call__(self, folder, *words, expect=0):
        process = self.start(folder, *words)
        stdout, stderr = process.communicate()
        assert expect in (None, process.returncode), stderr
        return json.loads(stdout)

    def tool(self, *words):
        subprocess.run([self.root / "toolchain" / "run", "build", *words], cwd=self.root, check=True)


TODAY = Build(CHECKOUT)


def build_release(commit):
    """With today's toolchain. The release's own set-up is never run, since it would replace that."""
    release = Build(CHECKOUT / ".toolchain" / "released" / commit)
    if not (release.root / "build" / "build.ninja").exists():
        shutil.rmtree(release.root, ignore_errors=True)
        release.root.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
        subprocess.run(["tar", "-x"], input=archive, cwd=release.root, check=True)
        (release.root / ".toolchain").symlink_to(CHECKOUT / ".toolchain")
        release.tool("cmake", "-S", ".", "-B", "build", "-GNinja", "-C", "toolchain/conda.cmake", "--log-level=WARNING")
    jobs = subprocess.check_output(CHECKOUT / "toolchain" / "jobs", text=True).strip()
    release.tool("ninja", "-C", "build", "-j", jobs, "lanner", "lanner_library", "lanner_python")
    return release


def train_words(data, model, out, steps=STEPS):
    """It leaves the rate, the optimiser, the augmentation and the validation split to the defaults."""
    recipe = ("--model", model, "--weights", "none", "--size", 96, "--batch", 4, "--class-map", "green=lime")
    return "train", data, "--out", out, *recipe, "--steps", steps


def profiles_of(model):
    return [name for name in PROFILES if name != "raw" or "rcnn" not in model]


def write_stopped_run(release, folder, model):
    """A copy of the run `whole`, stopped a few steps before its end."""
    process = release.start(folder, *train_words("data", model, "stopped"), "--checkpoint-every", STEPS - 8)
    while not (folder / "stopped" / "checkpoints" / f"step-{STEPS - 8:08}.safetensors").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    process.send_signal(signal.SIGTERM)
    assert json.loads(process.communicate()[0])["status"] == "stopped"


def stored_by(release, model):
    """The folder of all that the release wrote for this model, which is made once. `figures.json` has its reports."""
    folder = release.root / "stored" / model
    if (folder / "figures.json").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    write_blobs(folder / "data", splits=(("train", 30),), size=(200, 150), outlines=True)
    data = ("data", "--class-map", "green=lime")
    figures = {"train": release(folder, *train_words("data", model, "whole"))}
    release(folder, *train_words("data", model, "short", 3))
    write_stopped_run(release, folder, model)
    shutil.copytree(folder / "whole", folder / "extended")
    release(folder, *train_words("data", model, "extended", STEPS + 4), "--extend")
    figures["eval"] = release(folder, "eval", "whole", *data)
    figures["predict"] = release(folder, "predict", "whole", "data/train/images", "--out", "found", "--threshold", 0.1)
    for profile in profiles_of(model):
        file = f"whole/{profile}.onnx"
        figures[f"export {profile}"] = release(folder, "export", "whole", "--out", file, *PROFILES[profile])
        figures[f"eval {profile}"] = release(folder, "eval", file, *data)
    (folder / "figures.json").write_text(json.dumps(figures))
    return folder


def keys_of(value, path=""):
    """The path of every key in a JSON value, with the kind of value that it holds."""
    if isinstance(value, dict):
        return {path, *(key for name, item in value.items() for key in keys_of(item, f"{path}.{name}"))}
    if isinstance(value, list):
        return {f"{path}[]", *(key for item in value for key in keys_of(item, f"{path}[]"))}
    return {path} if value is None else {path, f"{path}: {'text' if isinstance(value, str) else 'number'}"}
