"""A training step of faster-rcnn-r50 at 800x1333, batch 2, beside torchvision's.

Both sides start from one weights file and see the same two images, with the same threads, SGD, trainable layers,
2,000 proposals and 512 RoIs an image. Each is a whole process, and they take turns. torchvision's first step, which
warms it up, is not counted; Lanner's figure is the median of its steps, loading and clipping included.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from _harness import LANNER, MIB, run, write_dataset

STEPS = 3
RATE = 1e-4


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    threads = len(os.sched_getaffinity(0))
    rounds = parser.parse_args().rounds
    seconds: dict[str, list[float]] = {"lanner": [], "torchvision": []}
    peaks: dict[str, list[float]] = {"lanner": [], "torchvision": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = write_dataset(folder / "data", [(1333, 800, 8)] * 2)
        train = (LANNER, "train", data, "--json", "--model", "faster-rcnn-r50", "--device", "cpu", "--batch", 2)
        train_options = (
            "--optimizer",
            "sgd",
            "--lr",
            RATE,
            "--augment",
            "none",
            "--eval-every",
            0,
            "--threads",
            threads,
        )
        run(*train, *train_options, "--out", folder / "start", "--size", 64, "--steps", 1)
        weights = folder / "start" / "last.safetensors"
        peer = (sys.executable, Path(__file__).with_name("_torchvision_step.py"), data, weights)
        for index in range(rounds):
            options = ("--out", folder / str(index), "--weights", weights, "--size", "800x1333", "--steps", STEPS)
            report, peak = run(*train, *train_options, *options)
            assert not report["recoveries"]
            seconds["lanner"].append(report["step_seconds"])
            peaks["lanner"].append(peak / MIB)
            steps, peak = run(*peer, 2, RATE, threads)
            seconds["torchvision"].append(steps[-1])
            peaks["torchvision"].append(peak / MIB)

    print(f"{threads} threads; median (range) of {rounds} rounds")
    for side in seconds:
        print(f"{side:12} {spread(seconds[side], 1)} s a step, peak {spread(peaks[side], 0)} MiB")
    speed = [theirs / ours for ours, theirs in zip(*seconds.values(), strict=True)]
    memory = [ours / theirs for ours, theirs in zip(*peaks.values(), strict=True)]
    print(f"speed, times torchvision's: {spread(speed, 2)}; target: 2")
    print(f"peak memory, times torchvision's: {spread(memory, 2)}; target: under 1")


if __name__ == "__main__":
    main()
