"""How many planted faults `lanner audit` ranks near the top, beside cleanlab's ObjectLab on the same predictions.

usage: audit.py [--time 10m] [--threads N] [--seed N] [--folder DIR] DATA...
"""

import argparse
import json
import math
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from _harness import CHECKOUT, LANNER, THREADS, peers_python, run

KINDS = ("wrong-class", "missing", "misplaced", "spurious")
SHARE = 0.05
Suspect = dict[str, Any]


def iou(a: list[float], b: list[float]) -> float:
    shared = math.prod(max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def pooled_copy(data: Path, folder: Path) -> Any:
    """All its splits as one COCO document, with the images in `folder`."""
    with tempfile.TemporaryDirectory() as scratch:
        run(LANNER, "convert", data, "--to", "coco", "--out", f"{scratch}/coco", "--json")
        pooled: Any = {"images": [], "annotations": []}
        for file in sorted(Path(scratch).rglob("*.json")):
            coco = json.loads(file.read_text())
            ids = {}
            for image in coco["images"]:
                ids[image["id"]] = number = len(pooled["images"])
                source = next(Path(scratch).rglob(Path(image["file_name"]).name))
                shutil.copy(source, folder / f"{number}{source.suffix}")
                pooled["images"].append(image | {"id": number, "file_name": f"{number}{source.suffix}"})
            for one in coco["annotations"]:
                pooled["annotations"].append(
                    {"image_id": ids[one["image_id"]], "category_id": one["category_id"], "bbox": one["bbox"]}
                )
            pooled["categories"] = coco["categories"]
    return pooled


def corrupt(coco: Any, rng: random.Random) -> list[Suspect]:
    """A twentieth of the objects in each way. Gives the faults, each with the box that a suspect must name."""
    objects, faults = coco["annotations"], []
    count = round(SHARE * len(objects))
    chosen = rng.sample(objects, 4 * count)
    for index, one in enumerate(chosen):
        kind = KINDS[index // count]
        x, y, width, height = one["bbox"]
        if kind == "wrong-class":
            one["category_id"] = rng.choice(
                [own["id"] for own in coco["categories"] if own["id"] != one["category_id"]]
            )
        elif kind == "missing":
            objects.remove(one)
        else:
            # A misplaced box moves by 30% to 50% of its sides. A spurious one is a copy, anywhere in any image.
            if kind == "spurious":
                objects.append(one := one | {"image_id": rng.randrange(len(coco["images"]))})
            image = coco["images"][one["image_id"]]
            width, height = min(width, image["width"]), min(height, image["height"])
            angle, reach = rng.uniform(0, math.tau), rng.uniform(0.3, 0.5)
            x, y = x + reach * width * math.cos(angle), y + reach * height * math.sin(angle)
            if kind == "spurious":
                x, y = rng.uniform(0, image["width"] - width), rng.uniform(0, image["height"] - height)
            one["bbox"] = [
                min(max(x, 0), image["width"] - width),
                min(max(y, 0), image["height"] - height),
                width,
                height,
            ]
        faults.append({"image": one["image_id"], "kind": kind, "bbox": one["bbox"]})
    for number, one in enumerate(objects):
        one["id"] = number + 1
    return faults


def objectlab(folder: Path) -> None:
    """Prints its suspects, the worst first. It has no kind for a spurious label."""
    import numpy as np
    from cleanlab.object_detection import rank

    coco = json.loads((folder / "data" / "labels.json").read_text())
    by_id = {own["id"]: index for index, own in enumerate(coco["categories"])}
    by_name = {own["name"]: index for index, own in enumerate(coco["categories"])}
    labelled, found = defaultdict(list), defaultdict(list)
    for one in coco["annotations"]:
        labelled[one["image_id"]].append(one)
    for one in json.loads((folder / "audit" / "predictions.json").read_text()):
        found[int(Path(one["file"]).stem), by_name[one["class"]]].append(one)

    def corners(rows: list[Any], *more: str) -> Any:
        table = np.array([[*one["bbox"], *(one[key] for key in more)] for one in rows], float).reshape(
            -1, 4 + len(more)
        )
        table[:, 2:4] += table[:, :2]
        return table

    images, classes = range(len(coco["images"])), range(len(by_id))
    labels = [
        {"bboxes": corners(labelled[i]), "labels": np.array([by_id[one["category_id"]] for one in labelled[i]], int)}
        for i in images
    ]
    predictions = [np.empty(len(classes), object) for _ in images]
    for image, index in ((image, index) for image in images for index in classes):
        predictions[image][index] = corners(found[image, index], "score")
    suspects = []
    for kind, score in (
        ("missing", rank.compute_overlooked_box_scores),
        ("misplaced", rank.compute_badloc_box_scores),
        ("wrong-class", rank.compute_swap_box_scores),
    ):
        # Its default takes only predictions of 0.95 and more as sure, which few of these reach. Each is tried.
        for sure in 0.95, 0.7, 0.5, 0.3:
            setting = (
                {"low_probability_threshold": min(sure, 0.5)}
                if kind == "misplaced"
                else {"high_probability_threshold": sure}
            )
            for image, scores in enumerate(score(labels=labels, predictions=predictions, **setting)):
                rows = (
                    [one for index in classes for one in found[image, index]] if kind == "missing" else labelled[image]
                )
                suspects += [
                    {"image": image, "kind": kind, "bbox": one["bbox"], "quality": float(own), "sure": sure}
                    for one, own in zip(rows, scores, strict=False)
                    if own < 1
                ]
    print(json.dumps(sorted(suspects, key=lambda one: one["quality"])))


def figures(suspects: list[Suspect], faults: list[Suspect]) -> list[float]:
    """Among the first 2N, each kind's recall and precision. A suspect counts only if it names the right kind."""
    first, results = suspects[: 2 * len(faults)], []
    for kind in KINDS:
        planted, named = ([one for one in rows if one["kind"] == kind] for rows in (faults, first))
        hits = sum(
            any(one["image"] == fault["image"] and iou(one["bbox"], fault["bbox"]) >= 0.5 for one in named)
            for fault in planted
        )
        results += [hits / len(planted), hits / len(named) if named else math.nan]
    return results


def measure(data: Path, folder: Path, options: argparse.Namespace) -> None:
    (folder / "data").mkdir(parents=True, exist_ok=True)
    coco = pooled_copy(data, folder / "data")
    faults = corrupt(coco, random.Random(options.seed))
    (folder / "data" / "labels.json").write_text(json.dumps(coco))
    (folder / "faults.json").write_text(json.dumps(faults))
    limits = "--time", options.time, "--threads", options.threads
    report = run(LANNER, "audit", folder / "data", "--out", folder / "audit", *limits, "--json")[0]
    ours = [
        one | {"image": int(Path(one["file"]).stem)}
        for one in json.loads(Path(report["audit"]).read_text())["suspects"]
    ]
    theirs = run(peers_python(), __file__, "--objectlab", folder)[0]
    tries = {
        sure: figures([one for one in theirs if one["sure"] == sure], faults)
        for sure in {one["sure"] for one in theirs}
    }
    best = max(tries, key=lambda sure: sum(tries[sure][::2]))
    title = (
        f"{data.name}, {len(faults)} faults, {len(ours)} suspects, {report['seconds']:.0f} s, AP50 {report['AP50']:.2f}"
    )
    for name, numbers in ("Lanner", figures(ours, faults)), (f"ObjectLab, sure from {best}", tries[best]):
        cells = (
            f"{recall:.2f} / {precision:.2f}" for recall, precision in zip(numbers[::2], numbers[1::2], strict=True)
        )
        print(f"| {title} | {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shared = CHECKOUT.parent / "shared" / "data"
    parser.add_argument("data", nargs="*", type=Path, default=[shared / "aquarium", shared / "bccd"])
    parser.add_argument("--time", default="10m")
    parser.add_argument("--threads", type=int, default=THREADS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="where to keep the corrupted data and the audits")
    options = parser.parse_args()
    print(f"| Data | Recall / precision | {' | '.join(KINDS)} |\n|---|---|---|---|---|---|")
    for data in options.data:
        with tempfile.TemporaryDirectory() as scratch:
            measure(data, Path(options.folder or scratch, data.name), options)


if __name__ == "__main__":
    objectlab(Path(sys.argv[2])) if sys.argv[1:2] == ["--objectlab"] else main()
