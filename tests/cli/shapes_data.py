"""Small YOLO datasets of drawn shapes: mirror images of each other, and sticks that cross."""

import json
import random

from PIL import Image, ImageDraw

WEDGE = [(0, 1), (1, 1), (1, 0)]
HOOK = [(0, 0), (0.3, 0), (0.3, 0.7), (1, 0.7), (1, 1), (0, 1)]
STICK = [(0, 0), (0.12, 0), (1, 0.88), (1, 1), (0.88, 1), (0, 0.12)]


def mirrored(shape):
    return [(1 - x, y) for x, y in shape]


def write_shapes(folder, names, groups, counts=(12, 3), size=(192, 128), colours=None):
    """Each cell of 64 pixels gets one of `groups`: a list of (outline, class), with the class None for no label."""
    generator = random.Random(0)
    width, height = size
    for split, count in zip(("train", "val"), counts, strict=True):
        for kind in "images", "labels":
            (folder / split / kind).mkdir(parents=True)
        for index in range(count):
            picture = Image.frombytes("L", (6, 4), generator.randbytes(24)).point(lambda value: 90 + value // 5)
            picture = picture.resize(size, Image.Resampling.BICUBIC).convert("RGB")
            lines = []
            for left, top in ((x, y) for x in range(0, width, 64) for y in range(0, height, 64)):
                side = generator.randrange(40, 54)
                x, y = (start + generator.randrange(2, 62 - side) for start in (left, top))
                for shape, class_id in generator.choice(groups):
                    points = [(x + side * across, y + side * down) for across, down in shape]
                    colour = generator.choice(colours or ["navy", "white", "orange", "darkred"])
                    ImageDraw.Draw(picture).polygon(points, fill=colour, outline="black")
                    if class_id is not None:
                        lines.append(f"{class_id} " + " ".join(f"{a / width} {b / height}" for a, b in points))
            picture.save(folder / split / "images" / f"{index}.png")
            (folder / split / "labels" / f"{index}.txt").write_text("\n".join(lines))
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {json.dumps(names)}\n")
    return folder
