"""Whole runs under many budgets: is the kernel's figure for the peak under the budget, and near the planned one?

Each run is a check, a plan, two steps or more, an evaluation and its checkpoints. It sees every image: landscape,
portrait, a 12-megapixel photo, and one with 2,000 objects.
"""

import itertools
import math
import shutil
import sys
import tempfile
from pathlib import Path

from _harness import LANNER, MIB, run, write_dataset

IMAGES = [(1280, 960, 2000), (4000, 3000, 5), (480, 640, 3), (640, 480, 0)]
TOLERANCE = 0.15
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


def main() -> int:
    ratios, shares = [], []
    print("model weights      size batch budget planned  peak peak/planned  planning  plan")
    with tempfile.TemporaryDirectory() as scratch:
        data, out = write_dataset(Path(scratch, "data"), IMAGES), Path(scratch, "run")
        for model, weights, size, batches, budgets in GRID:
            for batch, budget in itertools.product(batches, budgets):
                recipe = ("--model", f"faster-rcnn-{model}", "--weights", weights, "--size", size, "--batch", batch)
                steps = max(2, math.ceil(len(IMAGES) / batch))
                options = ("--steps", steps, "--memory", f"{budget}MiB", "--device", "cpu", "--json")
                report, peak = run(LANNER, "train", data, "--out", out, *recipe, *options)
                shutil.rmtree(out)
                planned, plan = report["memory"]["planned_bytes"], report["plan"]
                ratios.append(peak / planned)
                shares.append(peak / MIB / budget)
                print(
                    f"{model:5} {weights:8} {size:>8} {batch:5} {budget:6} {planned / MIB:7.0f} {peak / MIB:5.0f} "
                    f"{ratios[-1]:12.3f} {report['planning_seconds'] / report['step_seconds']:4.1f} steps "
                    f"{plan['micro_batch']} at a time, recompute {plan['recompute']}, "
                    f"{len(report['recoveries'])} recoveries",
                    flush=True,
                )
    print(f"{len(ratios)} runs: the fullest used {max(shares):.3f} of its budget (target: 1 at most)")
    print(f"peak / planned: {min(ratios):.3f} to {max(ratios):.3f} (target: within {TOLERANCE:.0%})")
    return 0 if max(shares) <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
