"""Builds each released commit from git history, and has it write the files that today's build must still open."""

import fcntl
import json
import shutil
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from blobs import write_blobs
from programs import CHECKOUT, Program, wait_until

LINES = [line.split() for line in Path(__file__).with_name("releases.txt").read_text().splitlines() if line[0] != "#"]
MODELS = {commit: models for commit, *models in LINES}
FIRST = LINES[0][0]
PROFILES = {"standard": (), "epd": ("--profile", "epd"), "raw": ("--raw",), "fixed": ("--profile", "fixed")}
# With a budget, JPEGs are reduced while they are decoded, as the first release always did.
BUDGET = ("--memory", "2GiB")
DATA = ("data", "--class-map", "green=lime")


@dataclass(frozen=True)
class Build:
    root: Path

    def program(self, folder, path=None):
        """Its `lanner`, or another program that finds its Python package."""
        program = Program(path or self.root / "build" / "bin" / "lanner", folder)
        program.env["PYTHONPATH"] = str(self.root / "build" / "python")
        return program

    def __call__(self, folder, *words, **options):
        return self.program(folder).json(*words, **options)

    @property
    def pages(self):
        return [self.root / "README.md", *sorted(self.root.glob("docs/*.md"))]

    def tool(self, *words):
        subprocess.run([self.root / "toolchain" / "run", "build", *words], cwd=self.root, check=True)


TODAY = Build(CHECKOUT)


@contextmanager
def alone_in(folder):
    """Other workers wait."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def build_release(commit):
    """With today's toolchain. The release's own set-up is never run, since it would replace that."""
    release = Build(CHECKOUT / ".toolchain" / "released" / commit)
    with alone_in(release.root):
        if not (release.root / "build" / "build.ninja").exists():
            shutil.rmtree(release.root, ignore_errors=True)
            release.root.mkdir()
            archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
            subprocess.run(["tar", "-x"], input=archive, cwd=release.root, check=True)
            (release.root / ".toolchain").symlink_to(CHECKOUT / ".toolchain")
        # What CMake found in an earlier toolchain may not suit this one.
        cache = release.root / "build" / "CMakeCache.txt"
        if not cache.exists() or cache.stat().st_mtime < (CHECKOUT / ".toolchain" / "build" / ".ready").stat().st_mtime:
            release.tool("cmake", "--fresh", "-S.", "-Bbuild", "-GNinja", "-Ctoolchain/conda.cmake")
        jobs = subprocess.check_output(CHECKOUT / "toolchain" / "jobs", text=True).strip()
        release.tool("ninja", "-C", "build", "-j", jobs, "lanner", "lanner_python")
    return release


def stored_by(release, name, write):
    """The folder that `write` fills, which is done once. `figures.json` has the reports that it gives."""
    folder = release.root / "stored" / name
    with alone_in(folder):
        if not (folder / "figures.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / "figures.json").write_text(json.dumps(write(folder)))
    return folder, json.loads((folder / "figures.json").read_text())


def steps_of(model):
    return 16 if "detr" in model else 90


def train_words(model, out, steps=None):
    """It leaves the rate, the optimiser, the augmentation and the validation split to the defaults."""
    recipe = ("--model", model, "--weights", "none", "--size", 64 if "detr" in model else 96, "--batch", 4)
    return "train", "data", "--out", out, *recipe, *DATA[1:], "--steps", steps or steps_of(model)


def profiles_of(release, model):
    has = {"raw": model.startswith(("solov2", "condinst", "yolov6")), "fixed": release.root.name != FIRST}
    return [name for name in PROFILES if has.get(name, True)]


def write_stopped_run(release, folder, model):
    """A copy of the run `whole`, stopped a few steps before its end."""
    step = steps_of(model) - 8
    with release.program(folder).start(*train_words(model, "stopped"), "--checkpoint-every", step, "--json") as process:
        wait_until((folder / "stopped" / "checkpoints" / f"step-{step:08}.safetensors").exists, process)
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.communicate()[0])["status"] == "stopped"


def write_runs(release, model, folder):
    write_blobs(folder / "data", splits=(("train", 30),), size=(200, 150), outlines=True)
    figures = {"train": release(folder, *train_words(model, "whole"))}
    release(folder, *train_words(model, "short", 3))
    write_stopped_run(release, folder, model)
    shutil.copytree(folder / "whole", folder / "extended")
    release(folder, *train_words(model, "extended", steps_of(model) + 4), "--extend")
    figures["eval"] = release(folder, "eval", "whole", *DATA, *BUDGET)
    options = ("--out", "found", "--threshold", 0.1, *BUDGET)
    figures["predict"] = release(folder, "predict", "whole", "data/train/images", *options)
    for profile in profiles_of(release, model):
        file = f"whole/{profile}.onnx"
        figures[f"export {profile}"] = release(folder, "export", "whole", "--out", file, *PROFILES[profile])
        figures[f"eval {profile}"] = release(folder, "eval", file, *DATA)
    return figures


def runs_of(release, model):
    return stored_by(release, model, lambda folder: write_runs(release, model, folder))


def keys_of(value, path=""):
    """The path of every key in a JSON value, with the kind of value that it holds."""
    if isinstance(value, dict):
        return {path, *(key for name, item in value.items() for key in keys_of(item, f"{path}.{name}"))}
    if isinstance(value, list):
        return {f"{path}[]", *(key for item in value for key in keys_of(item, f"{path}[]"))}
    return {path} if value is None else {path, f"{path}: {'text' if isinstance(value, str) else 'number'}"}
