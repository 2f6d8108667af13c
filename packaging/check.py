"""Builds each kind of package, installs it outside the checkout in a clean environment, and trains with it.

It needs a network and 15 GB of disk. `git` installs the last commit.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from _libraries import CHECKOUT

IN_PYTHON = """
import sys, numpy, lanner
if sys.argv[1:]:
    import torch
report = lanner.train("data", "from-python", weights="none", size=64, batch=2, steps=10)
assert report["status"] == "finished"
assert len(lanner.load("from-python").predict(numpy.zeros((48, 64, 3), "uint8"), threshold=0, max_detections=3)) <= 3
lanner.export("from-python", "from-python.onnx")
try:
    lanner.train("data", "elsewhere", device="nothing")
except lanner.UsageError as error:
    assert error.code == "bad-value"
else:
    raise AssertionError
if sys.argv[1:]:
    weight = torch.ones(3, requires_grad=True)
    (weight * 2).sum().backward()
    assert weight.grad.tolist() == [2, 2, 2]
"""


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True)


def make(*words: str) -> None:
    run("make", "-C", CHECKOUT, *words)


def conda_environment(prefix: Path, *words: str | Path) -> None:
    run("micromamba", "create", "--yes", "--no-rc", "--prefix", prefix, *words, "--channel", "conda-forge")


def by_make(prefix: Path) -> None:
    make("install", f"PREFIX={prefix}")


def by_conda(prefix: Path) -> None:
    dist = prefix.with_name("dist")
    make("conda-package", f"DIST={dist}")
    conda_environment(prefix, "lanner", "--channel", dist / "conda")


def by_wheel(prefix: Path) -> None:
    """The environment has only torch when the wheel is built, and nothing is left of the build when it is used."""
    # Not this Python, which would bring the checkout's libraries with it.
    python = shutil.which("python3", path=os.environ["PATH"].partition(os.pathsep)[2])
    run(python or sys.exit("there is no python3 on the PATH"), "-m", "venv", prefix)
    pip = (prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile")
    run(*pip, "torch==2.10.*")
    make("wheel", f"PYTHON={prefix / 'bin' / 'python'}", f"DIST={prefix.parent}")
    run(*pip, *prefix.parent.glob("*.whl"))


def by_git(prefix: Path) -> None:
    lists = CHECKOUT / "toolchain"
    conda_environment(prefix, "--file", lists / "build.txt", "--file", lists / "variants" / "cpu.txt", "pip")
    run("micromamba", "run", "--prefix", prefix, "pip", "install", f"git+file://{CHECKOUT}")


INSTALLERS: dict[str, Callable[[Path], None]] = {
    "install": by_make,
    "conda": by_conda,
    "wheel": by_wheel,
    "git": by_git,
}


def write_squares(folder: Path) -> None:
    rng = random.Random(0)
    for part in "images", "labels":
        (folder / part).mkdir(parents=True)
    for index in range(12):
        left, top = rng.randrange(40), rng.randrange(40)
        pixels = bytes(255 * (0 <= x - left < 24 and 0 <= y - top < 24) for y in range(64) for x in range(64))
        (folder / "images" / f"{index}.pgm").write_bytes(b"P5 64 64 255\n" + pixels)
        (folder / "labels" / f"{index}.txt").write_text(f"0 {(left + 12) / 64} {(top + 12) / 64} 0.375 0.375\n")
    (folder / "classes.txt").write_text("square\n")


def use(kind: str, prefix: Path, folder: Path) -> None:
    def output_of(program: str, *words: str) -> str:
        clean = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded"}
        return subprocess.check_output([prefix / "bin" / program, *words], cwd=folder, env=clean, text=True)

    write_squares(folder / "data")
    training = ("--weights", "none", "--size", "64", "--batch", "2", "--steps", "10", "--json")
    print(output_of("lanner", "--version"), end="")
    assert json.loads(output_of("lanner", "train", "data", "--out", "run", *training))["status"] == "finished"
    assert "Plotly" in (folder / "run" / "report.html").read_text()
    output_of("lanner", "export", "run", "--out", "model.onnx")
    output_of("lanner", "predict", "model.onnx", "data/images", "--out", "found")
    if kind != "wheel":
        output_of("lanner", "train", "data", "--out", "two", "--device", "cpu,cpu", *training)
    if kind != "install":
        output_of("python", "-c", IN_PYTHON, *(["beside torch"] if kind == "wheel" else []))
    loaded = [
        line for log in folder.glob("loaded.*") for line in log.read_text().splitlines() if "calling init" in line
    ]
    assert loaded
    assert not [line for line in loaded if str(CHECKOUT) in line], "it loads libraries from the checkout"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(INSTALLERS), help=", ".join(INSTALLERS))
    parser.add_argument("--folder", type=Path, help="where to install and work; by default, a temporary folder")
    options = parser.parse_args()
    os.environ["CONDA_PKGS_DIRS"] = os.environ.get("LANNER_PACKAGE_CACHE", str(CHECKOUT / ".toolchain" / "packages"))
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(options.folder or scratch, kind, "prefix").absolute()
            INSTALLERS[kind](prefix)
            use(kind, prefix, Path(tempfile.mkdtemp(dir=prefix.parent)))
        print(f"{kind}: installed, trained, exported and predicted", flush=True)


if __name__ == "__main__":
    main()
