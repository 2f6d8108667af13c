"""A training step of Lanner's models, beside the same in PyTorch.

Both sides start from one weights file and see the same images, with the same threads, SGD and trainable layers, and for
the R-CNNs 2,000 proposals and 512 RoIs an image. Each is a whole process, and they take turns. PyTorch's first step,
which warms it up, is not counted; Lanner's figure is the median of its steps, loading and clipping included.
"""

import argparse
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from _harness import LANNER, MIB, run, write_dataset

RATE = 1e-4
THREADS = len(os.sched_getaffinity(0))


@dataclass
class Case:
    peer: str
    script: str
    size: str
    image: tuple[int, int, int]  # width, height, objects
    batch: int
    steps: int
    target: float


TORCHVISION = Case("torchvision", "_torchvision_step.py", "800x1333", (1333, 800, 8), batch=2, steps=3, target=2)
CASES = {
    "faster-rcnn-r50": TORCHVISION,
    "mask-rcnn-r50": TORCHVISION,
    "yolov6-n": Case("eager PyTorch", "_plain_yolov6_step.py", "640", (640, 640, 8), batch=8, steps=5, target=1.4),
}


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def compare(model: str, case: Case, rounds: int, folder: Path) -> None:
    seconds: dict[str, list[float]] = {"lanner": [], case.peer: []}
    peaks: dict[str, list[float]] = {"lanner": [], case.peer: []}
    data = write_dataset(folder / "data", [case.image] * case.batch, outlines=True)
    recipe = (
        "--model",
        model,
        "--batch",
        case.batch,
        "--optimizer",
        "sgd",
        "--lr",
        RATE,
        "--augment",
        "none",
        "--average",
        "off",
    )
    train = (LANNER, "train", data, *recipe, "--device", "cpu", "--threads", THREADS, "--eval-every", 0, "--json")
    run(*train, "--out", folder / "start", "--size", 64, "--steps", 1)
    weights = folder / "start" / "last.safetensors"
    for index in range(rounds):
        report, peak = run(
            *train, "--out", folder / str(index), "--weights", weights, "--size", case.size, "--steps", case.steps
        )
        assert not report["recoveries"]
        seconds["lanner"].append(report["step_seconds"])
        peaks["lanner"].append(peak / MIB)
        steps, peak = run(
            sys.executable, Path(__file__).with_name(case.script), data, weights, case.steps - 1, RATE, THREADS
        )
        seconds[case.peer].append(statistics.median(steps[1:]))
        peaks[case.peer].append(peak / MIB)

    print(f"{model} at {case.size}, batch {case.batch}, {THREADS} threads; median (range) of {rounds} rounds")
    for side in seconds:
        print(f"  {side:14} {spread(seconds[side], 2)} s a step, peak {spread(peaks[side], 0)} MiB")
    speed = [theirs / ours for ours, theirs in zip(*seconds.values(), strict=True)]
    memory = [ours / theirs for ours, theirs in zip(*peaks.values(), strict=True)]
    print(f"  speed ratio: {spread(speed, 2)}; target: {case.target}")
    print(f"  peak memory ratio: {spread(memory, 2)}; target: under 1", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    for model in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            compare(model, CASES[model], options.rounds, Path(scratch))


if __name__ == "__main__":
    main()
