"""A small YOLO dataset of bright rectangles, or with outlines of diamonds, for tests that train."""

import random

from PIL import Image, ImageDraw

QUICK = ("--weights", "none", "--size", "64", "--batch", "2")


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
