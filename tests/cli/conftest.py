"""Fixtures for the tests that run the built program."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pytest
from blobs import QUICK, write_blobs

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = CHECKOUT / "build" / "bin"


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def codes(self):
        return [diagnostic["code"] for diagnostic in self.json["diagnostics"]]

    def diagnostic(self, code):
        assert code in self.codes, self.stderr
        return self.json["diagnostics"][self.codes.index(code)]


class Program:
    """Runs a program in a scratch folder, with a scratch cache and no downloads."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        self.env = os.environ | {"LANNER_CACHE": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}

    def start(self, *words, env=None, **options):
        """Starts it without waiting. `options` go to Popen."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder, "errors": "replace"}
        return subprocess.Popen([self.path, *map(str, words)], env=self.env | (env or {}), **defaults | options)

    def __call__(self, *words, expect=0, timeout=900, **options):
        """Runs it and checks the exit code, unless `expect` is None."""
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert expect in (None, process.returncode), f"exit code {process.returncode}\n{stderr}"
        return Result(process.returncode, stdout, stderr)

    def json(self, *words, **options):
        """Runs it with --json and gives the document."""
        return self(*words, "--json", **options).json


@pytest.fixture(scope="session")
def program_in(tmp_path_factory):
    """Makes a Program for fixtures that outlive one test: program_in() or program_in(folder, name)."""

    def make(folder=None, name="lanner"):
        return Program(BIN / name, folder or tmp_path_factory.mktemp(name))

    return make


@pytest.fixture(scope="session")
def run_of(program_in):
    """Trains each model once, on diamonds. Gives a Program whose folder has `data` and `run`, and the run's report."""

    @cache
    def train(model):
        lanner = program_in()
        write_blobs(lanner.folder / "data", splits=(("train", 24), ("val", 6)), size=(200, 150), outlines=True)
        own = ("--steps", 200, "--batch", 8, "--augment", "flip") if "yolo" in model else ()
        options = ("--model", model, *QUICK, "--size", 96, "--steps", 120, "--augment", "flip,crop,rotate", *own)
        return lanner, lanner.json("train", "data", "--out", "run", *options)

    return train


@pytest.fixture
def lanner(program_in, tmp_path):
    return program_in(tmp_path)


@pytest.fixture
def evaluate(lanner, tmp_path):
    """Runs `lanner eval` on a ground truth and results, each given as JSON values or as bytes."""

    def run(truth, results, *words, expect=0):
        for name, content in (("truth.json", truth), ("results.json", results)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return lanner("eval", "--truth", "truth.json", "--results", "results.json", *words, "--json", expect=expect)

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = CHECKOUT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets in ../shared/data are not on this machine")
    return folder
