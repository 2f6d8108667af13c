"""Generated datasets with keypoints and with oriented boxes, whose answers are known."""

import json
import math
import random

from PIL import Image, ImageDraw

SIZE = (128, 96)
POINTS = ("tip", "left_fin", "right_fin")


def turned(x, y, radians, offsets):
    cosine, sine = math.cos(radians), math.sin(radians)
    return [(x + u * cosine - v * sine, y + u * sine + v * cosine) for u, v in offsets]


def bounds_of(points):
    xs, ys = zip(*points, strict=True)
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def draw_arrow(pen, generator, x):
    """It points upwards, more or less. Its left fin is on its own left."""
    length = generator.uniform(20, 26)
    offsets = (0, -length), (-0.7 * length, length), (0.7 * length, length)
    points = turned(x, generator.uniform(36, 60), generator.uniform(-0.7, 0.7), offsets)
    pen.polygon(points, fill="red")
    pen.circle(points[0], 4, fill="white")
    return {"category_id": 1, "bbox": bounds_of(points), "keypoints": [n for point in points for n in (*point, 2)]}


def draw_ball(pen, generator, x):
    y, radius = generator.uniform(30, 66), generator.uniform(10, 16)
    pen.circle((x, y), radius, fill="lime")
    return {"category_id": 2, "bbox": [x - radius, y - radius, 2 * radius, 2 * radius]}


def draw_rectangle(pen, generator, x, is_square):
    """Gives a row of YOLO OBB. Any angle is as likely as any other."""
    across = generator.uniform(13, 16) if is_square else generator.uniform(22, 28)
    down = across if is_square else generator.uniform(7, 10)
    offsets = (-across, -down), (across, -down), (across, down), (-across, down)
    corners = turned(x, generator.uniform(30, 66), generator.uniform(0, math.pi), offsets)
    pen.polygon(corners, fill="lime" if is_square else "red")
    return f"{int(is_square)} " + " ".join(f"{u / SIZE[0]:.6f} {v / SIZE[1]:.6f}" for u, v in corners)


def write_arrows(folder, task, splits=(("train", 40), ("val", 8))):
    """For "keypoints", COCO: arrows of three points, and balls of none. For "oriented", YOLO: bars and squares."""
    generator = random.Random(0)
    for split, count in splits:
        (folder / split / "images").mkdir(parents=True)
        images, objects = [], []
        for index in range(count):
            image = Image.new("RGB", SIZE, (generator.randrange(60),) * 3)
            pen = ImageDraw.Draw(image)
            first, second = generator.sample([generator.uniform(30, 38), generator.uniform(90, 98)], 2)
            if task == "keypoints":
                own = draw_arrow(pen, generator, first), draw_ball(pen, generator, second)
                objects += [one | {"id": len(objects) + i + 1, "image_id": index} for i, one in enumerate(own)]
                images.append({"id": index, "file_name": f"images/{index}.jpg", "width": SIZE[0], "height": SIZE[1]})
            else:
                rows = draw_rectangle(pen, generator, first, False), draw_rectangle(pen, generator, second, True)
                (folder / split / "labels").mkdir(exist_ok=True)
                (folder / split / "labels" / f"{index}.txt").write_text("\n".join(rows) + "\n")
            image.save(folder / split / "images" / f"{index}.jpg", quality=95)
        if task == "keypoints":
            arrow = {"id": 1, "name": "arrow", "keypoints": POINTS, "skeleton": [[1, 2], [1, 3]]}
            document = {"images": images, "annotations": objects, "categories": [arrow, {"id": 2, "name": "ball"}]}
            (folder / split / "annotations.json").write_text(json.dumps(document))
    if task == "oriented":
        paths = "".join(f"{split}: {split}/images\n" for split, _ in splits)
        (folder / "data.yaml").write_text(paths + "names: [bar, square]\n")
    return folder
