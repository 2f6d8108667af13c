"""What the training benchmarks share. It imports no torch, since a child's peak memory starts at its parent's."""

import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from PIL import Image, ImageChops, ImageDraw

CHECKOUT = Path(__file__).resolve().parents[1]
LANNER = CHECKOUT / "build" / "bin" / "lanner"
MIB = 2**20
THREADS = len(os.sched_getaffinity(0))
# glibc then keeps freed memory, and a step takes no page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
COLOURS = ("red", "lime", "blue")


def write_dataset(
    folder: Path, images: Sequence[tuple[int, int, int]], outlines: bool = False, grain: bool = False
) -> Path:
    """A YOLO dataset of rectangles on noise, from (width, height, objects). Both splits have every kind of image.

    With `outlines`, the labels are polygons. With `grain`, a file has about as many bytes a pixel as a photo.
    """
    rng = random.Random(0)
    for split in "train", "val":
        (folder / split / "images").mkdir(parents=True)
        (folder / split / "labels").mkdir()
        for index, (width, height, objects) in enumerate(images):
            picture = Image.frombytes("RGB", (64, 48), rng.randbytes(64 * 48 * 3)).resize((width, height))
            rows = []
            for _ in range(objects):
                w, h = (rng.uniform(0.1, 1) / objects**0.4 for _ in range(2))
                x, y = rng.uniform(0, 1 - w), rng.uniform(0, 1 - h)
                kind = rng.randrange(len(COLOURS))
                corners = (x * width, y * height, (x + w) * width, (y + h) * height)
                ImageDraw.Draw(picture).rectangle(corners, fill=COLOURS[kind])
                numbers = (x, y, x + w, y, x + w, y + h, x, y + h) if outlines else (x + w / 2, y + h / 2, w, h)
                rows.append(f"{kind} {' '.join(map(str, numbers))}\n")
            if grain:
                noise = Image.frombytes("L", picture.size, rng.randbytes(width * height)).point(
                    lambda value: value // 20
                )
                picture = ImageChops.add(picture, noise.convert("RGB"))
            picture.save(folder / split / "images" / f"{index}.jpg", quality=90 if grain else 75)
            (folder / split / "labels" / f"{index}.txt").write_text("".join(rows))
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {list(COLOURS)}\n")
    return folder


def run(*words: object) -> tuple[Any, int]:
    """The JSON that a program prints, and its peak resident bytes as the kernel counts them, children included."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE, stderr=log, text=True)
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, words))} failed:\n{log.read()}")
    return json.loads(output), usage.ru_maxrss * 1024


def timed(*words: object) -> float:
    start = time.perf_counter()
    run(*words)
    return time.perf_counter() - start


def starting_weights(model: str, data: Path, folder: Path) -> Path:
    """The model's ImageNet backbone, if it has one, under new heads."""
    start = (
        "--weights",
        "none" if "yolo" in model else "imagenet",
        "--size",
        64,
        "--batch",
        2,
        "--steps",
        1,
        "--lr",
        1e-9,
    )
    run(
        LANNER,
        "train",
        data,
        "--out",
        folder / "start",
        "--model",
        model,
        *start,
        "--eval-every",
        0,
        "--device",
        "cpu",
        "--json",
    )
    return folder / "start" / "last.safetensors"


def imagenet_resnet18() -> Path:
    """Lanner's cached copy, which planning a run fetches."""
    with tempfile.TemporaryDirectory() as scratch:
        run(
            LANNER,
            "plan",
            write_dataset(Path(scratch), [(64, 64, 1)]),
            "--weights",
            "imagenet",
            "--device",
            "cpu",
            "--json",
        )
    cache = os.environ.get("LANNER_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lanner")
    return Path(cache, "weights", "timm", "resnet18.a1_in1k", "model.safetensors")


def peers_python() -> str:
    return subprocess.check_output([CHECKOUT / "toolchain" / "peers"], text=True).strip()


def detectron2_python() -> str:
    subprocess.run([CHECKOUT / "toolchain" / "setup", "detectron2"], check=True, stdout=subprocess.DEVNULL)
    return str(CHECKOUT / ".toolchain" / "detectron2" / "bin" / "python")


class Peer:
    """Another trainer, which makes a step when it is asked. See _peer_step.py."""

    def __init__(self, *words: object, env: Mapping[str, str]) -> None:
        environment = os.environ | dict(env) | {"PYTHONWARNINGS": "ignore"}
        self.process = subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def answer(self) -> Any:
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline())

    def __enter__(self) -> Self:
        self.answer()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def step(self) -> tuple[float, int]:
        """Its seconds, and the peak memory on its device."""
        print(file=self.process.stdin, flush=True)
        seconds, peak = self.answer()
        return seconds, peak
