"""Where a run loses box AP: by the size of the objects, and by what mending each kind of mistake would gain.

usage: lost_ap.py RUN DATA [--split val]
"""

import argparse
import contextlib
import io
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from _harness import LANNER, run
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Row = dict[str, Any]
# From a row, the object that it overlaps most, and their IoU, to the mended row, or None to drop it.
Mend = Callable[[Row, Row, float], Row | None]


def with_class(row: Row, nearest: Row, iou: float) -> Row:
    return row | {"category_id": nearest["category_id"]} if iou >= 0.5 else row


def with_box(least: float, most: float) -> Mend:
    def mend(row: Row, nearest: Row, iou: float) -> Row:
        is_mended = least <= iou < most and row["category_id"] == nearest["category_id"]
        return row | {"bbox": nearest["bbox"]} if is_mended else row

    return mend


MENDS: dict[str, Mend] = {
    "Loose boxes, of IoU 0.5 or more": with_box(0.5, 1),
    "Misplaced boxes, of IoU 0.1 to 0.5": with_box(0.1, 0.5),
    "Wrong classes": with_class,
    "False alarms, of IoU under 0.1": lambda row, _, iou: row if iou >= 0.1 else None,
}


def mended(rows: list[Row], truth: COCO, mend: Mend) -> list[Row]:
    """A mended row gives way where another row already has its object."""
    by_object: dict[object, list[tuple[Row, bool]]] = defaultdict(list)
    for index, row in enumerate(rows):
        objects = truth.imgToAnns[row["image_id"]] or [{"bbox": [0, 0, 0, 0], "category_id": -1, "id": -1}]
        ious = mask.iou([row["bbox"]], [one["bbox"] for one in objects], [0] * len(objects))[0]
        nearest = objects[ious.argmax()]
        if (own := mend(row, nearest, ious.max())) is not None:
            is_its = own["category_id"] == nearest["category_id"] and (own != row or ious.max() >= 0.5)
            by_object[nearest["id"] if is_its else f"row {index}"].append((own, own != row))
    kept = []
    for rivals in by_object.values():
        best = max(rivals, key=lambda one: one[0]["score"])[0]
        kept += [row for row, is_mended in rivals if row is best or not is_mended]
    return kept


def figures(rows: list[Row], truth: COCO) -> list[float]:
    """AP, and AP small, medium and large."""
    evaluation = COCOeval(truth, truth.loadRes([dict(row) for row in rows]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [evaluation.stats[index] for index in (0, 3, 4, 5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        coco, results = Path(scratch, "coco"), Path(scratch, "results.json")
        run(LANNER, "convert", options.data, "--to", "coco", "--out", coco, "--json")
        run(LANNER, "eval", options.run, coco, "--split", options.split, "--save-results", results, "--json")
        truth = COCO(next(file for file in coco.rglob("*.json") if options.split in str(file.relative_to(coco))))
        rows = json.loads(results.read_text())
        table = {"Nothing": figures(rows, truth)}
        table |= {name: figures(mended(rows, truth, mend), truth) for name, mend in MENDS.items()}
    print("| Mended | AP | Small | Medium | Large |\n|---|---|---|---|---|")
    for name, values in table.items():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")


if __name__ == "__main__":
    main()
