"""A small YOLO dataset of bright rectangles, or with outlines of diamonds, for tests that train."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

QUICK = ("--weights", "none", "--size", "64", "--batch", "2")
# Where the family does not matter. Its files are the smallest, and a short run spends most of its time on those.
SMALLEST = ("--model", "yolov6-n", *QUICK)
# A long run's result follows its threads, and a fixture must be the same in every worker.
SAME_THREADS = ("--threads", 2)


def write_blobs(folder, splits=(("train", 8), ("val", 3)), size=(96, 72), class_id=None, outlines=False):
    generator = random.Random(0)
    width, height = size
    for split, count in splits:
        (folder / split / "images").mkdir(parents=True)
        (folder / split / "labels").mkdir()
        for index in range(count):
            kind = index % 2
            x, y = generator.uniform(0.3, 0.7), generator.uniform(0.3, 0.7)
            w, h = generator.uniform(0.3, 0.5), generator.uniform(0.3, 0.5)
            image = Image.new("RGB", size, (generator.randrange(60),) * 3)
            corners = ((x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height)
            numbers = (x - w / 2, y, x, y - h / 2, x + w / 2, y, x, y + h / 2) if outlines else (x, y, w, h)
            if outlines:
                points = [value * size[i % 2] for i, value in enumerate(numbers)]
                ImageDraw.Draw(image).polygon(points, fill=("red", "lime")[kind])
            else:
                ImageDraw.Draw(image).rectangle(corners, fill=("red", "lime")[kind])
            image.save(folder / split / "images" / f"{index}.jpg")
            (folder / split / "labels" / f"{index}.txt").write_text(
                f"{class_id or kind} {' '.join(map(str, numbers))}\n"
            )
    names = "[helmet]" if class_id else "[red, green]"
    (folder / "data.yaml").write_text(
        "".join(f"{split}: {split}/images\n" for split, _ in splits) + f"names: {names}\n"
    )
    return folder


def label_of(image):
    """Its blob's class, and its x1, y1, x2, y2 in pixels."""
    kind, *numbers = map(float, (image.parent.parent / "labels" / f"{image.stem}.txt").read_text().split())
    x, y, w, h = (
        numbers if len(numbers) == 4 else (numbers[2], numbers[1], numbers[4] - numbers[0], numbers[7] - numbers[3])
    )
    width, height = Image.open(image).size
    return ("red", "green")[int(kind)], (
        (x - w / 2) * width,
        (y - h / 2) * height,
        (x + w / 2) * width,
        (y + h / 2) * height,
    )


def share_found(rows, images):
    """The share of these images whose best row has their blob's class, and overlaps its box by over a half."""
    hits = 0
    for image in images:
        own = [row for row in rows if Path(row["file"]).name == image.name]
        if best := max(own, key=lambda row: row["score"], default=None):
            name, (x1, y1, x2, y2) = label_of(image)
            x, y, w, h = best["bbox"]
            shared = max(0, min(x2, x + w) - max(x1, x)) * max(0, min(y2, y + h) - max(y1, y))
            hits += best["class"] == name and shared > 0.5 * (w * h + (x2 - x1) * (y2 - y1) - shared)
    return hits / len(images)
