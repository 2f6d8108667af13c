"""The cases that run other trainers out of memory: crop and rotation, and images with hundreds of objects.

Each is a whole run of a few steps and an evaluation, and its peak is the kernel's figure.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from _harness import LANNER, MIB, run, write_dataset

MASK_OPTIONS = ("--size", "800x1333", "--batch", 4)
WARPED = "flip,scale,crop,rotate"
# ResNet-101 starts from scratch, so that nothing more is downloaded. That takes more memory: all of it is trained.
MASK_MODELS = {"condinst-r101": "none", "solov2-r50": "imagenet"}


def peak_of(label: str, data: Path, budget: int, *options: object) -> int:
    """In MiB. Exits if the run went past its budget, or kept to it only by recovering."""
    with tempfile.TemporaryDirectory() as out:
        report, peak = run(
            LANNER, "train", data, "--out", out, *options, "--memory", f"{budget}MiB", "--device", "cpu", "--json"
        )
    plan = report["plan"]
    print(
        f"{label:45} peak {peak / MIB:.0f} of {budget} MiB, planned {report['memory']['planned_bytes'] / MIB:.0f}; "
        f"{plan['micro_batch']} at a time, recompute {plan['recompute']}; "
        f"evaluated {', '.join(report['metrics']) or 'nothing'}",
        flush=True,
    )
    if peak > budget * MIB or report["recoveries"]:
        sys.exit(f"it did not keep to its plan: {report['recoveries']}")
    return peak // MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a dataset with masks for the rotation runs, in place of a generated one"
    )
    given = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        data = given or write_dataset(folder, [(640, 640, 5)] * 4, outlines=True)
        for model, weights in MASK_MODELS.items():
            options = (
                "--model",
                model,
                "--weights",
                weights,
                *MASK_OPTIONS,
                "--steps",
                2,
                "--eval-every",
                0,
                "--augment",
            )
            plain, warped = (
                peak_of(f"{model}, {names}", data, 2560, *options, names) for names in ("flip,scale", WARPED)
            )
            print(f"{model}: crop and rotation change the peak by {warped / plain - 1:+.1%} (target: within 5%)")

        shutil.rmtree(folder, ignore_errors=True)
        write_dataset(folder, [(1333, 800, 500)], outlines=True)
        for model, weights in (MASK_MODELS | {"mask-rcnn-r50": "imagenet"}).items():
            recipe = ("--model", model, "--weights", weights, *MASK_OPTIONS, "--steps", 1, "--augment", WARPED)
            peak_of(f"{model}, 500 masks in each image", folder, 2560, *recipe)

        shutil.rmtree(folder)
        write_dataset(folder, [(640, 640, 1000), *[(640, 640, 10)] * 3])
        peak_of(
            "yolov6-s, batch 32, 1,000 objects in one image",
            folder,
            2048,
            "--model",
            "yolov6-s",
            "--batch",
            32,
            "--steps",
            1,
        )


if __name__ == "__main__":
    main()
