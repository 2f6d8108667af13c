"""Keypoints and oriented boxes after `lanner train DATA --time 5m` from an empty cache, beside Ultralytics' YOLO11n.

Lanner's time includes its start and its evaluations; YOLO11n's is training alone, at a batch of 8, with the true
`flip_idx`. Keypoint AP is at sigma 0.05, on 0.53 of the box's area. All of it takes an hour.
"""

import argparse
import json
import re
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from _harness import CHECKOUT, LANNER, THREADS, imagenet_resnet18, peers_python, run, write_dataset

COWS_FLIP_IDX = [0, 1, 2, 3, 7, 8, 9, 4, 5, 6, 13, 14, 15, 10, 11, 12, 17, 16, 19, 18]


@dataclass
class Data:
    kind: str  # as --iou-type takes it
    judged: str  # the class
    error: str
    unit: str


DATA = {
    "cows": Data("keypoints", "cow", "median_error_pixels", "px"),
    "thermal": Data("obb", "Car", "median_error_degrees", "degrees"),
}


@dataclass
class Case:
    data: str
    target: str = ""
    options: tuple[str, ...] = ()
    true_pairs: bool = False
    peer: str = ""


CASES = {
    "cows": Case("cows", "AP 0.40, and within 0.02 of cows-paired"),
    "cows-paired": Case("cows", "AP 0.40", true_pairs=True),
    "thermal": Case("thermal", "AP 0.55, AP50 0.90, 4 degrees"),
    "cows-live": Case("cows", options=("--model", "live-pose")),
    "thermal-live": Case("thermal", options=("--model", "live-obb")),
    "cows-yolo": Case("cows", true_pairs=True, peer="yolo11n-pose"),
    "thermal-yolo": Case("thermal", peer="yolo11n-obb"),
}


@dataclass
class Result:
    recipe: str
    evaluation: Any  # what `eval` prints
    slowdown: float | None = None  # of `predict`, beside the box model


def with_true_pairs(cows: Path, folder: Path) -> Path:
    shutil.copytree(cows, folder, copy_function=shutil.copyfile)
    settings = folder / "data.yaml"
    settings.write_text(re.sub(r"flip_idx:.*", f"flip_idx: {COWS_FLIP_IDX}", settings.read_text()))
    return folder


def is_in_8_bits(weights: Path) -> bool:
    with weights.open("rb") as file:
        return b"in_8_bits" in file.read(int.from_bytes(file.read(8), "little"))


def slowdown(recipe: Any, data: Path, folder: Path, lanner: tuple[object, ...]) -> float:
    """The run's time for a picture over that of a box model of its size, width and precision, trained for a minute."""
    model = ("--model", recipe["model"].rsplit("-", 1)[0], "--task", "boxes")
    form = ("--size", recipe["size"], "--head-width", recipe["head_width"])
    # So short a run predicts in 8 bits wherever it can.
    precision = () if is_in_8_bits(folder / "run" / "best.safetensors") else ("--precision", "fp32")
    twin = (*model, *form, *precision, "--time", "1m", "--device", "cpu", "--json")
    run(*lanner, "train", data, "--out", folder / "boxes", *twin)
    pictures = sorted(data.rglob("*.jpg"))[:48]
    words = ("--no-pictures", "--device", "cpu", "--json")

    def milliseconds(name: str) -> float:
        found = run(*lanner, "predict", folder / name, *pictures, "--out", folder / f"{name}-found", *words)[0]
        return float(found["milliseconds_per_image"])

    return statistics.median(milliseconds("run") / milliseconds("boxes") for _ in range(3))


def lanner_result(case: Case, data: Path, options: argparse.Namespace, folder: Path) -> Result:
    # Only the published weights are there already.
    run(LANNER, "plan", write_dataset(folder / "tiny", [(64, 64, 1)]), "--model", "quick", "--json")
    (folder / "cache").mkdir()
    (folder / "cache" / "weights").symlink_to(imagenet_resnet18().parents[2])
    lanner = ("env", f"LANNER_CACHE={folder / 'cache'}", LANNER)
    words = ("--time", f"{60 * options.minutes:.0f}s", "--seed", options.seed, "--device", "cpu", *case.options)
    report = run(*lanner, "train", data, "--out", folder / "run", *words, "--json")[0]
    recipe = report["recipe"]
    evaluation = run(*lanner, "eval", folder / "run", data, "--split", "val", "--device", "cpu", "--json")[0]
    ratio = None if case.true_pairs or options.no_speed else slowdown(recipe, data, folder, lanner)
    return Result(f"`{recipe['model']}`, size {recipe['size']}, {report['steps']} steps", evaluation, ratio)


def peer_result(case: Case, data: Path, options: argparse.Namespace, folder: Path) -> Result:
    for layout in "yolo", "coco":
        run(LANNER, "convert", data, "--to", layout, "--out", folder / layout, "--json")
    start = options.peer_weights.resolve() / f"{case.peer}.pt" if options.peer_weights else f"{case.peer}.yaml"
    if options.peer_weights and not Path(start).exists():
        raise SystemExit(f"there is no {start}")
    words = (start, folder / "yolo", options.peer_size, options.minutes, THREADS, folder / "peer")
    found = run(peers_python(), Path(__file__).with_name("_yolo11_pose_run.py"), *words)[0]
    truth_file, results_file = folder / "coco" / "annotations" / "instances_val.json", folder / "results.json"
    truth = json.loads(truth_file.read_text())
    images = {Path(image["file_name"]).name: image["id"] for image in truth["images"]}
    classes = {category["name"]: category["id"] for category in truth["categories"]}
    rows = [row | {"image_id": images[row["file"]], "category_id": classes[row["class"]]} for row in found]
    results_file.write_text(json.dumps(rows))
    files = ("--truth", truth_file, "--results", results_file, "--iou-type", DATA[case.data].kind)
    weights = "pretrained" if options.peer_weights else "from scratch"
    return Result(f"`{case.peer}`, {weights}, size {options.peer_size}", run(LANNER, "eval", *files, "--json")[0])


def cells_of(case: Case, result: Result) -> list[str]:
    data = DATA[case.data]
    figures = next(own for own in result.evaluation["details"][data.kind]["classes"] if own["name"] == data.judged)
    error = "" if figures.get(data.error) is None else f"{figures[data.error]:.1f} {data.unit}"
    speed = "" if result.slowdown is None else f"{result.slowdown:.2f}"
    return [result.recipe, data.judged, f"{figures['AP']:.3f}", f"{figures['AP50']:.3f}", error, case.target, speed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help="the datasets' folder")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0, help="of Lanner's runs")
    parser.add_argument("--no-speed", action="store_true", help="train and time no box model")
    parser.add_argument("--peer-size", type=int, default=320, help="at its default of 640, it takes few steps")
    parser.add_argument("--peer-weights", type=Path, help="a folder with yolo11n-pose.pt and yolo11n-obb.pt")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs and the detections")
    options = parser.parse_args()
    print("| Case | Run | Class | AP | AP50 | Median error | Target | `predict` over the box model's (target 1.2) |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.cases:
            case, folder = CASES[name], (options.keep or Path(scratch)).resolve() / name
            data = options.data / case.data
            if not data.exists():
                print(f"| {name} | skipped: give its folder's parent as --data | | | | | | |")
                continue
            folder.mkdir(parents=True)
            if case.true_pairs:
                data = with_true_pairs(data, folder / "data")
            result = (peer_result if case.peer else lanner_result)(case, data, options, folder)
            print("|", " | ".join([name, *cells_of(case, result)]), "|", flush=True)


if __name__ == "__main__":
    main()
