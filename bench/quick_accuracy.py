"""What `lanner train DATA --time TIME` reaches from an empty cache. With three seeds, it takes nearly 3 hours."""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from _hard_cases import packet, speck, write_case
from _harness import CHECKOUT, LANNER, imagenet_resnet18, run, write_dataset
from numpy.typing import NDArray

USUAL_STEP_SECONDS = 0.6


@dataclass
class Case:
    data: str
    minutes: float
    target: str = ""
    kind: str = "bbox"
    keeps_cache: bool = False  # that of the case before it
    options: tuple[str, ...] = ()


LITE = ("--weights", "imagenet")
CASES = {
    "aquarium": [Case("aquarium", 5, "0.41"), Case("aquarium", 1, "0.30", keeps_cache=True)],
    "aquarium-short": [Case("aquarium", 1)],
    "aquarium-long": [Case("aquarium", 20, "0.47")],
    "aquarium-few": [Case("aquarium-few", 1)],
    "bccd": [Case("bccd", 3, "0.61")],
    "potholes": [Case("potholes", 5, "0.45", "segm")],
    "thermal": [Case("thermal", 5)],
    "fine-print": [Case("fine-print", 1, "0.60"), Case("fine-print", 1, options=LITE)],
    "small-objects": [Case("small-objects", 2), Case("small-objects", 2, options=LITE)],
    "teabox": [Case("teabox", 2, kind="segm"), Case("teabox", 2, kind="segm", options=LITE)],
}


def slowness(data: Path, folder: Path) -> float:
    """How many times as long a faster-rcnn-lite step takes here as on the processor that the targets are for."""
    words = ("--out", folder / "pace", *LITE, "--steps", 15, "--eval-every", 0, "--device", "cpu", "--json")
    return float(run(LANNER, "train", data, *words)[0]["step_seconds"]) / USUAL_STEP_SECONDS


def with_few_pictures(data: Path, folder: Path) -> Path:
    """A copy of the aquarium with 30 of its training pictures."""
    pictures = random.Random(0).sample(sorted(data.glob("train/images/*")), 30)
    labels = [data / "train" / "labels" / f"{picture.stem}.txt" for picture in pictures]
    for file in (*pictures, *labels, *data.glob("valid/*/*"), *data.glob("test/*/*"), data / "data.yaml"):
        copy = folder / file.relative_to(data)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


@dataclass
class Result:
    recipe: str
    validation_ap: float  # of the best weights
    test_ap: float | None  # of the last weights
    reported: dict[str, float]  # of the best weights, on the test split if there is one


def calibration_error(out: Path, data: Path, split: str) -> float:
    """The gap between score and precision in ten bins, weighted by their rows, over the rows that `predict` gives."""
    import lanner

    model = lanner.load(out)
    gaps, rows = np.zeros(10), 0
    for labels in lanner.Dataset(data)[split]:
        assert labels.source is not None
        assert labels.source.file is not None
        left = list(labels)
        for one in model.predict(labels.source.file):
            overlaps = [box_iou(one.box, other.box) * (one.name == other.name) for other in left]
            if is_right := max(overlaps, default=0) >= 0.5:
                del left[int(np.argmax(overlaps))]
            gaps[min(9, int(10 * one.score))] += one.score - is_right
            rows += 1
    return float(np.abs(gaps).sum() / max(rows, 1))


def box_iou(a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def measure(case: Case, data: Path, seed: int, scale: float, folder: Path, keep: Path | None) -> Result:
    out = (keep or folder) / "-".join(map(str, (case.data, f"{case.minutes}m", *case.options[1:])))
    shutil.rmtree(out, ignore_errors=True)
    if not case.keeps_cache:
        shutil.rmtree(folder / "cache" / "features", ignore_errors=True)
    words = ("--time", f"{60 * case.minutes * scale:.0f}s", "--seed", seed, "--device", "cpu", *case.options, "--json")
    report = run("env", f"LANNER_CACHE={folder / 'cache'}", LANNER, "train", data, "--out", out, *words)[0]
    recipe = report["recipe"]
    parts = (f"{key} {recipe[key]}" for key in ("size", "views", "head_width") if key in recipe)
    test, reported, split = None, report["reported"], "val"
    if "test" in run(LANNER, "check", data, "--json")[0]["splits"]:
        split = "test"
        evaluation = run(LANNER, "eval", out / "last.safetensors", data, "--split", split, "--json")[0]
        test = evaluation["metrics"][case.kind]["AP"]
        reported = run(LANNER, "eval", out, data, "--split", split, "--json")[0]["reported"]
    return Result(
        f"`{recipe['model']}`, {', '.join(parts)}, {report['steps']} steps",
        report["metrics"][case.kind]["AP"],
        test,
        reported | {"calibration_error": calibration_error(out, data, split)},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help="the datasets' folder")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--scale", type=float, default=1, help="multiplies each time, for a slower processor")
    parser.add_argument("--keep", type=Path, help="a folder for each case's last run, which replaces an earlier one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(LANNER, "plan", write_dataset(folder / "tiny", [(64, 64, 1)]), "--model", "quick", "--json")
        (folder / "cache").mkdir()
        (folder / "cache" / "weights").symlink_to(imagenet_resnet18().parents[2])
        places = {
            "fine-print": write_case(folder / "print", packet, 150),
            "small-objects": write_case(folder / "small", speck, 150),
        }
        if (options.data / "aquarium").exists():
            places["aquarium-few"] = with_few_pictures(options.data / "aquarium", folder / "few")
            print(
                f"The targets' times would be {slowness(options.data / 'aquarium', folder):.2f} times as long here.\n"
            )
        print("| Data | Time | Last run | Validation AP | Each seed | Test AP | Target ", end="")
        print("| Precision | Recall | F1 | Count error | Calibration error |\n" + "|---" * 12 + "|")
        for name in options.cases:
            data = places.get(CASES[name][0].data, options.data / CASES[name][0].data)
            if not data.exists():
                print(f"| {name} | skipped: give its folder's parent as --data | | | | | |")
                continue
            rounds = [
                [measure(case, data, seed, options.scale, folder, options.keep) for case in CASES[name]]
                for seed in options.seeds
            ]
            for case, results in zip(CASES[name], zip(*rounds, strict=True), strict=True):
                scores = [one.validation_ap for one in results]
                tests = [one.test_ap for one in results if one.test_ap is not None]
                time = f"{case.minutes * options.scale:.3g}m{', cache full' * case.keeps_cache}"
                each = ", ".join(f"{score:.3f}" for score in scores)
                test = f"{statistics.mean(tests):.3f}" if tests else ""
                cells = case.data, time, results[-1].recipe, f"{statistics.mean(scores):.3f}", each, test, case.target
                means = (statistics.mean(one.reported[key] for one in results) for key in results[0].reported)
                print("|", " | ".join([*cells, *(f"{mean:.3f}" for mean in means)]), "|", flush=True)


if __name__ == "__main__":
    sys.path.append(str(CHECKOUT / "build" / "python"))
    main()
