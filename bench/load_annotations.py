"""Loads an annotation file of COCO's size with Lanner and with pycocotools, and compares time and memory.

Each side is a whole process, timed from start to exit. Lanner's time includes every check that needs no pixels.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LANNER = Path(__file__).resolve().parents[1] / "build" / "bin" / "load_annotations"
IMAGES = 118_000
POLYGONS = 860_000
PYCOCOTOOLS = """
import os, sys
from pycocotools.coco import COCO
coco = COCO(sys.argv[1])
print(len(coco.imgs), len(coco.anns), flush=True)
os._exit(0)  # freeing is no part of loading
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def random_outline(rng: random.Random) -> str:
    """The segmentation, area and bbox members of one polygon with 8 to 48 vertices."""
    radius = rng.uniform(5, 110)
    centre_x, centre_y = rng.uniform(radius, 640 - radius), rng.uniform(radius, 480 - radius)
    count = rng.randint(8, 48)
    points: list[float] = []
    for index in range(count):
        angle, reach = 2 * math.pi * index / count, radius * rng.uniform(0.6, 1)
        points += [round(centre_x + reach * math.cos(angle), 2), round(centre_y + reach * math.sin(angle), 2)]
    x, y = min(points[::2]), min(points[1::2])
    box = [x, y, round(max(points[::2]) - x, 2), round(max(points[1::2]) - y, 2)]
    return json.dumps({"segmentation": [points], "area": 2 * radius**2, "bbox": box}, separators=(",", ": "))[1:-1]


def write_annotations(file: Path, images: int, polygons: int) -> None:
    """As in COCO's own files, annotations are in no order of image."""
    rng = random.Random(0)
    outlines = [random_outline(rng) for _ in range(10_000)]
    records = [{"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480} for i in range(images)]
    categories = [{"id": i, "name": f"class {i}", "supercategory": "thing"} for i in range(1, 81)]
    with file.open("w") as stream:
        stream.write(f'{{"info": {{}},"images": {json.dumps(records)},"annotations": [')
        for i in range(polygons):
            stream.write(
                f'{"," if i else ""}{{{rng.choice(outlines)},"iscrowd": 0,"image_id": {rng.randrange(images)},'
                f'"category_id": {rng.randint(1, 80)},"id": {i + 1}}}'
            )
        stream.write(f'],"categories": {json.dumps(categories)}}}')


def measure(command: list[str | Path], images: int, polygons: int) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0 or output.split()[-2:] != [str(images), str(polygons)]:
        sys.exit(f"{command[0]} did not load every record: {output}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(c.seconds for c in costs), statistics.median(c.mebibytes for c in costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    runs: dict[str, list[Cost]] = {"pycocotools": [], "lanner": [], "lanner, a tenth": []}
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder) / "whole.json", Path(folder) / "tenth.json"
        write_annotations(whole, IMAGES, POLYGONS)
        write_annotations(tenth, IMAGES // 10, POLYGONS // 10)
        print(f"{IMAGES:,} images, {POLYGONS:,} polygons, {whole.stat().st_size / 2**20:.0f} MiB; median of {rounds}")
        for _ in range(rounds):
            runs["pycocotools"].append(measure([sys.executable, "-c", PYCOCOTOOLS, whole], IMAGES, POLYGONS))
            runs["lanner"].append(measure([LANNER, whole], IMAGES, POLYGONS))
            runs["lanner, a tenth"].append(measure([LANNER, tenth], IMAGES // 10, POLYGONS // 10))

    theirs, ours, small = (median(costs) for costs in runs.values())
    for name, cost in zip(runs, (theirs, ours, small), strict=True):
        print(f"  {name:16} {cost.seconds:6.2f} s {cost.mebibytes:6.0f} MiB")
    speed, memory = theirs.seconds / ours.seconds, ours.mebibytes / theirs.mebibytes
    growth = ours.seconds / small.seconds
    targets = [
        (f"{speed:.1f}x as fast (at least 5)", speed >= 5),
        (f"{memory:.2f} of the memory (at most 0.33)", memory <= 1 / 3),
        (f"ten times the images take {growth:.1f}x the time (at most 12)", growth <= 12),
    ]
    for text, met in targets:
        print(f"  {text}{'' if met else ': MISSED'}")
    sys.exit(0 if all(met for _, met in targets) else 1)


if __name__ == "__main__":
    main()
