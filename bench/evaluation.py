"""COCO's figures for 5,000 images and 500,000 detections, from two files. Each side is a whole process."""

import json
import math
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _harness import LANNER, peers_python, run
from _table import Row, faster, print_table
from load_annotations import random_outline

IMAGES = 5000
SCRIPT = """
import json, os, sys
out = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
{}
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), sys.argv[3])
evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
print(float(evaluation.stats[0]), file=out, flush=True)
os._exit(0)
"""
IMPORTS = {
    "hotcoco": "from hotcoco import COCO, COCOeval",
    "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
}


def write_files(folder: Path) -> None:
    """Seven objects an image. Of its 100 detections, a fifth are near an object, and half have a class that it has."""
    from pycocotools import mask

    rng = random.Random(0)

    def detection(shape: Any) -> dict[str, str]:
        moved = [value + rng.uniform(-4, 4) for value in shape["segmentation"][0]]
        rle = mask.frPyObjects([moved], 480, 640)[0]
        box = [round(value + rng.uniform(-3, 3), 2) for value in shape["bbox"]]
        return {
            "bbox": f'"bbox": {box}',
            "segm": f'"segmentation": {json.dumps(rle | {"counts": rle["counts"].decode()})}',
        }

    shapes = [json.loads(f"{{{random_outline(rng)}}}") for _ in range(5000)]
    nearby = [[detection(shape) for _ in range(3)] for shape in shapes]
    annotations: list[dict[str, Any]] = []
    results: dict[str, list[str]] = {"bbox": [], "segm": []}
    for image in range(1, IMAGES + 1):
        objects = [(rng.randrange(len(shapes)), rng.randint(1, 80)) for _ in range(7)]
        for shape, kind in objects:
            annotations.append(
                shapes[shape] | {"id": len(annotations) + 1, "image_id": image, "category_id": kind, "iscrowd": 0}
            )
        for rank in range(100):
            shape, kind = rng.choice(objects)
            found = rng.choice(nearby[shape if rank < 20 else rng.randrange(len(shapes))])
            score = rng.random() ** (1 if rank < 20 else 4)
            kind = kind if rank < 50 else rng.randint(1, 80)
            start = f'{{"image_id": {image}, "category_id": {kind}, "score": {score:.5f}'
            for name, lines in results.items():
                lines.append(f"{start}, {found[name]}}}")
    images = [{"id": i + 1, "file_name": f"{i}.jpg", "width": 640, "height": 480} for i in range(IMAGES)]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, 81)]
    (folder / "truth.json").write_text(
        json.dumps({"info": {}, "images": images, "categories": categories, "annotations": annotations})
    )
    for name, lines in results.items():
        (folder / f"{name}.json").write_text(f"[{', '.join(lines)}]")


def rows(slow_peer: bool = True) -> Iterator[Row]:
    python = peers_python()
    with tempfile.TemporaryDirectory() as scratch:
        run(sys.executable, __file__, "--write", scratch)
        for kind, title in ("bbox", "box"), ("segm", "mask"):
            truth, results = Path(scratch, "truth.json"), Path(scratch, f"{kind}.json")
            seconds: dict[str, list[float]] = {}
            figures = []
            for side in ["lanner", "hotcoco"] * 3 + ["pycocotools"] * slow_peer:
                start = time.perf_counter()
                if side == "lanner":
                    figures.append(
                        run(LANNER, "eval", "--truth", truth, "--results", results, "--iou-type", kind, "--json")[0][
                            "metrics"
                        ][kind]["AP"]
                    )
                else:
                    figures.append(run(python, "-c", SCRIPT.format(IMPORTS[side]), truth, results, kind)[0])
                seconds.setdefault(side, []).append(time.perf_counter() - start)
            assert math.isclose(min(figures), max(figures), abs_tol=1e-6), figures
            ours = seconds.pop("lanner")
            for peer, theirs in seconds.items():
                yield faster(
                    f"{title} evaluation, 500,000 detections", peer, ours, theirs, "1" if peer == "hotcoco" else ""
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_files(Path(sys.argv[2]))
        print("{}")
    else:
        print_table(rows(slow_peer="--quick" not in sys.argv))
