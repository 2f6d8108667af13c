"""Runs the built programs as users do."""

import json
import os
import platform
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import monotonic, sleep

CHECKOUT = Path(__file__).resolve().parents[2]
COMPILER = CHECKOUT / ".toolchain" / "build" / "bin" / f"{platform.machine()}-conda-linux-gnu-g++"
BIN = CHECKOUT / "build" / "bin"
# Only what hangs takes so long.
PATIENCE = 900


def work_clock(seconds_per_allocation=1e-6):
    """The environment in which a program's time is its work, on any machine. By default, about a fast core's time."""
    library = CHECKOUT / "build" / "mocks" / "libwork_clock.so"
    assert library.exists()
    return {"LD_PRELOAD": str(library), "SECONDS_PER_ALLOCATION": str(seconds_per_allocation)}


def wait_until(condition, process=None):
    """The process must run meanwhile."""
    deadline = monotonic() + PATIENCE
    while not condition():
        assert process is None or process.poll() is None, process.stderr and process.stderr.read()
        assert monotonic() < deadline
        sleep(0.002)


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

    def __call__(self, *words, expect=0, timeout=PATIENCE, **options):
        """Runs it and checks the exit code, unless `expect` is None."""
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert expect in (None, process.returncode), f"exit code {process.returncode}\n{stderr}"
        return Result(process.returncode, stdout, stderr)

    def in_least_time(self, *words, time="1s", **options):
        """Runs it with --json and this --time, and then with each time that a refusal names."""
        while (result := self(*words, "--time", time, "--json", expect=None, **options)).code == 3:
            time = re.search(r"--time (\w+)", result.diagnostic("time-too-short")["help"])[1]
        assert result.code == 0, result.stderr
        return result

    def json(self, *words, **options):
        """Runs it with --json and gives the document."""
        return self(*words, "--json", **options).json
