"""What the training benchmarks share. It imports no torch, since a child's peak memory starts at its parent's."""

import json
import os
import random
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

CHECKOUT = Path(__file__).resolve().parents[1]
LANNER = CHECKOUT / "build" / "bin" / "lanner"
MIB = 2**20
COLOURS = ("red", "lime", "blue")


def write_dataset(folder: Path, images: Sequence[tuple[int, int, int]], outlines: bool = False) -> Path:
    """A YOLO dataset of rectangles on noise, from (width, height, objects). Both splits have every kind of image.

    With `outlines`, the labels are polygons.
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
            picture.save(folder / split / "images" / f"{index}.jpg")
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
