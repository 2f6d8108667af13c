"""yolov6-n beside Ultralytics' YOLO11n, both from scratch, with the same data, size, threads and wall time.

Each side has its default recipe, and YOLO11n a batch of 8. Lanner's time includes its start and its evaluations;
YOLO11n's is training alone. `lanner eval` scores the detections of each side's last weights on `val`.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from _harness import CHECKOUT, LANNER, THREADS, peers_python, run


def yolov6(data: Path, size: int, minutes: float, folder: Path) -> Any:
    recipe = ("--model", "yolov6-n", "--weights", "none", "--size", size, "--time", f"{minutes}m", "--device", "cpu")
    report, _ = run(LANNER, "train", data, "--out", folder / "run", *recipe, "--json")
    print(f"yolov6-n: {report['steps']} steps; its own evaluation gives {report['metrics']['bbox']}", file=sys.stderr)
    found = ("--out", folder / "found", "--threshold", 0, "--row-per-class", "--no-pictures", "--json")
    run(LANNER, "predict", folder / "run" / "last.safetensors", data / "images" / "val", *found)
    return json.loads((folder / "found" / "predictions.json").read_text())


def yolo11(data: Path, size: int, minutes: float, folder: Path) -> Any:
    return run(
        peers_python(), Path(__file__).with_name("_yolo11_run.py"), data, size, minutes, THREADS, folder / "peer"
    )[0]


def score(found: Any, folder: Path) -> Any:
    truth_file = folder / "coco" / "annotations" / "instances_val.json"
    truth = json.loads(truth_file.read_text())
    images = {Path(image["file_name"]).name: image["id"] for image in truth["images"]}
    classes = {category["name"]: category["id"] for category in truth["categories"]}
    rows = [row | {"image_id": images[Path(row["file"]).name], "category_id": classes[row["class"]]} for row in found]
    (folder / "results.json").write_text(json.dumps(rows))
    return run(LANNER, "eval", "--truth", truth_file, "--results", folder / "results.json", "--json")[0]["metrics"][
        "bbox"
    ]


def main() -> None:
    sides = {"yolov6-n": yolov6, "yolo11n": yolo11}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data" / "bccd")
    parser.add_argument("--size", type=int, default=384)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    options = parser.parse_args()
    if not options.data.exists():
        print(f"skipped: there is no dataset at {options.data}; give one with --data")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for layout in "yolo", "coco":
            run(LANNER, "convert", options.data, "--to", layout, "--out", folder / layout, "--json")
        for name in options.sides:
            figures = score(sides[name](folder / "yolo", options.size, options.minutes, folder), folder)
            print(f"{name:9} AP {figures['AP']:.3f}, AP50 {figures['AP50']:.3f}", flush=True)


if __name__ == "__main__":
    main()
