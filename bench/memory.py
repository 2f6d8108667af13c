"""Peak memory of whole runs, as the kernel counts it. It fails if a run goes past its budget."""

import argparse
import csv
import itertools
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import _test_helpers  # noqa: F401
from _harness import LANNER, MIB, run, write_dataset
from draws import draw, hold

# Model, starting weights, size, batches, and budgets in MiB: a tight one first.
GRID = [
    ("lite", "imagenet", "320", (1, 16), (512, 2048)),
    ("lite", "imagenet", "512", (2, 8), (512, 768)),
    ("lite", "imagenet", "1024", (2, 4), (576, 1024)),
    ("lite", "none", "640", (1, 4), (576, 896)),
    ("r50", "imagenet", "384", (1, 4), (1088, 3072)),
    ("r50", "imagenet", "640", (2, 4), (1152, 1536)),
    ("r50", "imagenet", "800x1333", (2,), (1408, 1920)),
    ("r50", "none", "512", (2,), (1152, 2048)),
    ("r101", "none", "384", (2,), (1408, 3072)),
]
WARPED = "flip,scale,crop,rotate"
# ResNet-101 starts from scratch, so that nothing more is downloaded. That takes more memory: all of it is trained.
MASK_MODELS = {"condinst-r101": "none", "solov2-r50": "imagenet"}


def measured(label: str, data: Path, budget: int, *options: object) -> tuple[Any, int]:
    """A run's report and peak, under a budget in MiB. Exits if it went past that, or kept to it only by recovering."""
    with tempfile.TemporaryDirectory() as out:
        words = ("train", data, "--out", out, *options, "--memory", f"{budget}MiB", "--device", "cpu", "--json")
        report, peak = run(LANNER, *words)
    plan = report["plan"]
    print(
        f"{label:48} peak {peak / MIB:.0f} of {budget} MiB, planned {report['memory']['planned_bytes'] / MIB:.0f}; "
        f"{plan['micro_batch']} at a time, recompute {plan['recompute']}; "
        f"planning took {report['planning_seconds'] / report['step_seconds']:.1f} steps",
        flush=True,
    )
    if peak > budget * MIB or report["recoveries"]:
        sys.exit(f"it did not keep to its plan: {report['recoveries']}")
    return report, peak


def budgets(scratch: Path, _: argparse.Namespace) -> None:
    """Is the peak under each of many budgets, and near the planned one?"""
    images = [(1280, 960, 2000), (4000, 3000, 5), (480, 640, 3), (640, 480, 0)]
    data = write_dataset(scratch / "data", images)
    ratios, shares = [], []
    for model, weights, size, batches, limits in GRID:
        for batch, budget in itertools.product(batches, limits):
            recipe = ("--model", f"faster-rcnn-{model}", "--weights", weights, "--size", size, "--batch", batch)
            steps = max(2, math.ceil(len(images) / batch))  # so that it sees every image
            report, peak = measured(
                f"{model}, {weights}, size {size}, batch {batch}", data, budget, *recipe, "--steps", steps
            )
            ratios.append(peak / report["memory"]["planned_bytes"])
            shares.append(peak / MIB / budget)
    print(f"{len(ratios)} runs: the fullest used {max(shares):.3f} of its budget (target: 1 at most)")
    print(f"peak / planned: {min(ratios):.3f} to {max(ratios):.3f} (target: within 15%)")


def worst_cases(scratch: Path, arguments: argparse.Namespace) -> None:
    """What runs other trainers out of memory: crop and rotation, and images with hundreds of objects."""

    def recipe(model: str, weights: str) -> tuple[object, ...]:
        return "--model", model, "--weights", weights, "--size", "800x1333", "--batch", 4

    data = arguments.data or write_dataset(scratch / "plain", [(640, 640, 5)] * 4, outlines=True)
    for model, weights in MASK_MODELS.items():
        options = (*recipe(model, weights), "--steps", 2, "--eval-every", 0, "--augment")
        plain, warped = (
            measured(f"{model}, {names}", data, 2560, *options, names)[1] for names in ("flip,scale", WARPED)
        )
        print(f"{model}: crop and rotation change the peak by {warped / plain - 1:+.1%} (target: within 5%)")

    data = write_dataset(scratch / "masks", [(1333, 800, 500)], outlines=True)
    for model, weights in (MASK_MODELS | {"mask-rcnn-r50": "imagenet"}).items():
        measured(
            f"{model}, 500 masks in each image", data, 2560, *recipe(model, weights), "--steps", 1, "--augment", WARPED
        )

    data = write_dataset(scratch / "boxes", [(640, 640, 1000), *[(640, 640, 10)] * 3])
    measured(
        "yolov6-s, batch 32, 1,000 objects in one image", data, 2048, "--model", "yolov6-s", "--batch", 32, "--steps", 1
    )


def growth(scratch: Path, _: argparse.Namespace) -> None:
    """Resident memory over a long run, with evaluations and checkpoints, on images of several shapes."""
    steps = 2000
    data = write_dataset(scratch / "data", [(160, 120, 3), (120, 160, 20), (128, 128, 0), (200, 60, 1)] * 3)
    recipe = ("--model", "faster-rcnn-lite", "--size", 96, "--batch", 1, "--steps", steps)
    run(LANNER, "train", data, "--out", scratch / "run", *recipe, "--eval-every", 200, "--device", "cpu", "--json")
    with (scratch / "run" / "metrics.csv").open() as file:
        rows = [(int(row["step"]), int(row["memory_bytes"]) / MIB) for row in csv.DictReader(file)]
    medians = [statistics.median(mib for step, mib in rows if (step - 1) * 5 // steps == part) for part in range(5)]
    print(f"median MiB in each fifth of {steps} steps: {', '.join(f'{mib:.1f}' for mib in medians)}")
    print(f"last fifth / second fifth: {medians[-1] / medians[1]:.4f} (target: no growth)")


def promise(scratch: Path, arguments: argparse.Namespace) -> None:
    """Whatever `plan` accepts, `train` finishes under its figure: for many draws of data, options and budget."""
    broken = []
    for seed in range(arguments.first, arguments.first + arguments.draws):
        with tempfile.TemporaryDirectory(dir=scratch) as own, mock.patch.dict(os.environ, LANNER_CACHE=f"{own}/cache"):
            one = draw(seed, Path(own, "data"), arguments.small)
            try:
                outcome = hold(one, Path(own, "run"))
            except AssertionError as error:
                broken.append(seed)
                outcome = f"BROKEN: {error}"
        print(f"{seed}: {one.description}\n  {outcome}", flush=True)
    print(f"the promise held in {arguments.draws - len(broken)} of {arguments.draws} draws")
    if broken:
        sys.exit(f"broken for the seeds {broken}")


PARTS = {"budgets": budgets, "worst-cases": worst_cases, "growth": growth, "promise": promise}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, all")
    parser.add_argument("--data", type=Path, help="worst-cases: a dataset with masks, for the runs with rotation")
    parser.add_argument("--draws", type=int, default=300, help="promise: how many draws")
    parser.add_argument("--first", type=int, default=0, help="promise: the first draw's seed")
    parser.add_argument("--small", action="store_true", help="promise: only draws that take seconds")
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else PARTS:
        print(f"{name}: {PARTS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), arguments)


if __name__ == "__main__":
    main()
