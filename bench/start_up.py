"""From the command to the end of the first step, on 200 images that neither side has seen before."""

import csv
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _harness import LANNER, THREADS, imagenet_resnet18, run, timed, write_dataset
from _table import Row, faster, print_table


def rows() -> Iterator[Row]:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = write_dataset(folder / "data", [(640, 480, 8)] * 200)
        for file in sorted((data / "val").glob("*/*")):
            if int(file.stem) >= 40:
                file.unlink()
        run(LANNER, "convert", data, "--to", "coco", "--out", folder / "coco", "--json")
        weights = imagenet_resnet18()
        for index in range(3):
            out = folder / str(index)
            options = ("--model", "faster-rcnn-lite", "--weights", weights, "--steps", 1, "--device", "cpu", "--json")
            run("env", f"LANNER_CACHE={out}-cache", LANNER, "train", folder / "coco", "--out", out, *options)
            ours.append(float(next(csv.DictReader((out / "metrics.csv").read_text().splitlines()))["seconds"]))
            theirs.append(
                timed(
                    sys.executable,
                    Path(__file__).with_name("_torchvision_run.py"),
                    folder / "coco",
                    weights,
                    0,
                    THREADS,
                )
            )
    yield faster("start to first step, `faster-rcnn-lite`", "a torchvision script", ours, theirs, "2")


if __name__ == "__main__":
    print_table(rows())
