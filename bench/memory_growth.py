"""Resident memory over 2,000 steps, with evaluations and checkpoints, on images of several shapes."""

import csv
import statistics
import tempfile
from pathlib import Path

from _harness import LANNER, MIB, run, write_dataset

STEPS = 2000
PARTS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = write_dataset(Path(scratch, "data"), [(160, 120, 3), (120, 160, 20), (128, 128, 0), (200, 60, 1)] * 3)
        out = Path(scratch, "run")
        recipe = ("--model", "faster-rcnn-lite", "--size", 96, "--batch", 1, "--steps", STEPS)
        run(LANNER, "train", data, "--out", out, *recipe, "--eval-every", 200, "--device", "cpu", "--json")
        with (out / "metrics.csv").open() as file:
            rows = [(int(row["step"]), int(row["memory_bytes"]) / MIB) for row in csv.DictReader(file)]
    medians = [
        statistics.median(mib for step, mib in rows if (step - 1) * PARTS // STEPS == part) for part in range(PARTS)
    ]
    print(f"median MiB in each fifth of {STEPS} steps: {', '.join(f'{mib:.1f}' for mib in medians)}")
    print(f"last fifth / second fifth: {medians[-1] / medians[1]:.4f} (target: no growth)")


if __name__ == "__main__":
    main()
