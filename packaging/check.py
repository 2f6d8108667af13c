"""Builds each kind of package, installs it outside the checkout in a clean environment, and trains with it.

It needs a network and 15 GB of disk. `git` installs the last commit.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from _libraries import CHECKOUT

TORCH = "2.11"
PLAIN_PATH = os.environ["PATH"].partition(os.pathsep)[2]
LOADS = "import lanner._core as core; assert core.is_moving(b'-')"
IN_PYTHON = """
import sys, numpy, lanner
if sys.argv[1:]:
    import torch
report = lanner.train("data", "from-python", weights="none", size=64, batch=2, steps=10)
assert report["status"] == "finished"
assert len(lanner.load("from-python").predict(numpy.zeros((48, 64, 3), "uint8"), threshold=0, max_detections=3)) <= 3
assert len(list(lanner.load("from-python").stream("clip.mp4", track=True))) == 12
lanner.load("from-python").predict("data/images/0.pgm").save("drawn.png")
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
# In the program's place, with the program's environment: NVRTC opens its builtins only when it first compiles.
COMPILES = """
import ctypes, glob, sys, sysconfig
nvrtc = ctypes.CDLL(glob.glob(sysconfig.get_path("platlib") + "/nvidia/*/lib/libnvrtc.so.*")[0])
program = ctypes.c_void_p()
assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void nothing() {}", None, 0, None, None) == 0
assert nvrtc.nvrtcCompileProgram(program, 0, None) == 0, "NVRTC cannot compile"
assert all(sys.prefix in line for line in open("/proc/self/maps") if "nvrtc" in line), "these are another NVRTC's"
"""
AS_THE_PROGRAM = "import os, sys, lanner._program as p; os.execve(sys.argv[1], sys.argv[1:], p.environment())"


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


def environment_with_torch(prefix: Path) -> tuple[str | Path, ...]:
    """Gives its `pip install`."""
    # Not this Python, which would bring the checkout's libraries with it.
    python = shutil.which("python3", path=PLAIN_PATH)
    run(python or sys.exit("there is no python3 on the PATH"), "-m", "venv", prefix)
    pip = (prefix / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-compile")
    run(*pip, f"torch=={TORCH}.*")
    return pip


def by_wheel(prefix: Path) -> None:
    """Of the wheels for every Python, one is used in full, and the others must load beside the same torch."""
    pip = environment_with_torch(prefix)
    make("wheels", f"TORCH={TORCH}", f"DIST={prefix.parent}")
    run(*pip, "--find-links", prefix.parent, "--no-index", "--no-deps", "lanner")
    run(*pip, "numpy", "pillow")
    packages = next(prefix.glob("lib/python*/site-packages"))
    for version in "3.11", "3.12", "3.13":
        with tempfile.TemporaryDirectory() as scratch:
            python = CHECKOUT / ".toolchain" / f"python-{version}" / "bin" / "python"
            run(
                python,
                "-m",
                "pip",
                "install",
                "-q",
                "--find-links",
                prefix.parent,
                "--no-index",
                "--no-deps",
                "--target",
                scratch,
                "lanner",
            )
            for name in "torch", "nvidia":
                Path(scratch, name).symlink_to(packages / name)
            subprocess.run([python, "-c", LOADS], cwd=scratch, check=True)


def by_git(prefix: Path) -> None:
    """The environment has only pip and torch, and the PATH nothing of the checkout's."""
    words = *environment_with_torch(prefix), f"git+file://{CHECKOUT}"
    subprocess.run(words, env=os.environ | {"PATH": PLAIN_PATH}, check=True)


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


def build_the_library_example(prefix: Path, folder: Path) -> None:
    """With the machine's own compiler."""
    cmake = CHECKOUT / ".toolchain" / "build" / "bin" / "cmake"
    example, built = shutil.copytree(CHECKOUT / "examples" / "library", folder / "example"), folder / "built"
    run(cmake, "-S", example, "-B", built, f"-DCMAKE_PREFIX_PATH={prefix}", "--log-level=WARNING")
    run(cmake, "--build", built)
    used = "".join(file.read_text() for pattern in ("*.d", "link.txt") for file in built.rglob(pattern))
    assert str(prefix) in used
    assert str(CHECKOUT) not in used, "it builds with files of the checkout"
    run(built / "train_and_find", folder / "data", folder / "from-c++", "3", folder / "data" / "images" / "0.pgm")


def label_and_train(program: Path, folder: Path, environment: dict[str, str]) -> None:
    """The page is served from the package, and its button starts the package's own program."""
    sys.path.append(str(CHECKOUT / "tests" / "cli"))
    from label_client import Client

    words = "label", "data", "--out", "labelled", "--weights", "none", "--time", "20s"
    with subprocess.Popen([program, *words], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            client = Client(server)
            status, page = client.exchange("GET", "")
            assert (status, b"<script" in page) == (200, True)
            client("POST", "train", {})
            while (final := client.state()["final"])["state"] == "training":
                time.sleep(1)
            assert final["state"] == "done", final["message"]
        finally:
            server.terminate()


def use(kind: str, prefix: Path, folder: Path) -> None:
    clean = {"PATH": str(folder), "HOME": str(folder), "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded"}

    def output_of(program: str, *words: str) -> str:
        return subprocess.check_output([prefix / "bin" / program, *words], cwd=folder, env=clean, text=True)

    write_squares(folder / "data")
    training = ("--weights", "none", "--size", "64", "--batch", "2", "--steps", "10", "--json")
    print(output_of("lanner", "--version"), end="")
    assert json.loads(output_of("lanner", "train", "data", "--out", "run", *training))["status"] == "finished"
    assert "Plotly" in (folder / "run" / "report.html").read_text()
    output_of("lanner", "export", "run", "--out", "model.onnx")
    output_of("lanner", "predict", "model.onnx", "data/images", "--out", "found")
    output_of("lanner", "train", "data", "--out", "two", "--device", "cpu,cpu", *training)
    label_and_train(prefix / "bin" / "lanner", folder, clean)
    make("build-tools")
    run(
        CHECKOUT / ".toolchain" / "build" / "bin" / "ffmpeg",
        "-v",
        "error",
        "-i",
        folder / "data/images/%d.pgm",
        "-pix_fmt",
        "yuv420p",
        folder / "clip.mp4",
    )
    assert json.loads(output_of("lanner", "predict", "run", "clip.mp4", "--out", "found", "--json"))["images"] == 12
    if kind == "install":
        build_the_library_example(prefix, folder)
    if kind != "install":
        output_of("python", "-c", IN_PYTHON, *(["beside torch"] if kind != "conda" else []))
    if kind in ("wheel", "git"):
        output_of("python", "-c", AS_THE_PROGRAM, str(prefix / "bin" / "python"), "-c", COMPILES)
        needed = subprocess.check_output(
            ["readelf", "-d", *prefix.glob("lib/*/site-packages/lanner/bin/lanner")], text=True
        )
        assert not re.search(r"NEEDED.*(cuda|\[libcu|\[libnv)", needed), "it loads only beside one build of torch"
    assert json.loads(output_of("lanner", "doctor", "--json"))["build"]["installer"] == {
        "install": "make",
        "conda": "conda",
    }.get(kind, "pip")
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
        print(f"{kind}: installed, labelled, trained, exported, and predicted on images and video", flush=True)


if __name__ == "__main__":
    main()
