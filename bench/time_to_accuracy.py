"""How soon `lanner train DATA --model faster-rcnn-lite` reports box AP 0.55, beside two other trainers.

Lanner's time includes its start and its evaluations, and a peer's is training alone. A peer gets a whole schedule
fitted into three times Lanner's time, and only if that is enough, into twice and once. Each is one run.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from _harness import CHECKOUT, LANNER, THREADS, imagenet_resnet18, run
from _table import Row, print_table
from yolo_accuracy import score, yolo11

WANTED = 0.55
BCCD = CHECKOUT.parent / "shared" / "data" / "bccd"


def lanners_seconds(data: Path, out: Path) -> float | None:
    command = [str(LANNER), "train", str(data), "--out", str(out), "--model", "faster-rcnn-lite", "--device", "cpu"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while True:
            ended = process.poll() is not None
            lines = (out / "metrics.csv").read_text().splitlines() if (out / "metrics.csv").exists() else []
            for row in csv.DictReader(lines):
                if float(row["AP"] or 0) >= WANTED:
                    process.terminate()
                    return time.perf_counter() - start
            if ended:
                return None
            time.sleep(0.5)


def torchvision(folder: Path, seconds: float) -> Any:
    script = Path(__file__).with_name("_torchvision_run.py")
    return run(sys.executable, script, folder / "coco", imagenet_resnet18(), seconds, THREADS)[0]


def ultralytics(folder: Path, seconds: float) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        return yolo11(folder / "yolo", 512, seconds / 60, Path(scratch))


def rows(data: Path = BCCD) -> Iterator[Row]:
    work = f"time to box AP {WANTED} on {data.name}"
    if not data.exists():
        yield Row(work, "", "skipped", "3", "give the dataset to time_to_accuracy.py as --data")
        return
    peers: dict[str, Callable[[Path, float], Any]] = {
        "torchvision R18-FPN": torchvision,
        "YOLO11n from scratch": ultralytics,
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds = lanners_seconds(data, folder / "run")
        if seconds is None:
            yield Row(work, "", "not reached", "3", "")
            return
        for layout in "yolo", "coco":
            run(LANNER, "convert", data, "--to", layout, "--out", folder / layout, "--json")
        for name, peer in peers.items():
            for times in 3, 2, 1:
                if (ap := score(peer(folder, times * seconds), folder)["AP"]) < WANTED:
                    break
            ratio = f"over {times}" if ap < WANTED else "under 1"
            yield Row(work, name, ratio, "3", f"{seconds:.0f} s; theirs has AP {ap:.3f} after {times * seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=BCCD)
    print_table(rows(parser.parse_args().data))
