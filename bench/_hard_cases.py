"""Generated datasets that a frozen backbone might be poor at: fine print, small objects, and few images."""

import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 640, 480
Draw = Callable[[ImageDraw.ImageDraw, random.Random, float, float, int], tuple[float, float]]


def colour(rng: random.Random, low: int = 0, high: int = 256) -> tuple[int, int, int]:
    return rng.randrange(low, high), rng.randrange(low, high), rng.randrange(low, high)


def packet(pen: ImageDraw.ImageDraw, rng: random.Random, x: float, y: float, kind: int) -> tuple[float, float]:
    """The classes differ only in a dose, in letters 13 pixels high."""
    width, height = rng.uniform(90, 140), rng.uniform(60, 100)
    pen.rectangle((x, y, x + width, y + height), fill=colour(rng, 190), outline="black")
    pen.text((x + 6, y + 4), "TABLETS", fill="navy", font=ImageFont.load_default(16))
    place = x + rng.uniform(4, width - 45), y + rng.uniform(26, height - 18)
    pen.text(place, ("10 mg", "25 mg", "40 mg")[kind], fill="black", font=ImageFont.load_default(13))
    return width, height


def speck(pen: ImageDraw.ImageDraw, rng: random.Random, x: float, y: float, kind: int) -> tuple[float, float]:
    """A disc, a square or a triangle of 8 to 16 pixels."""
    side = rng.randrange(8, 17)
    right, bottom, fill = x + side - 1, y + side - 1, colour(rng, 160)
    if kind == 2:
        pen.polygon((x, bottom, (x + right) / 2, y, right, bottom), fill=fill)
    else:
        (pen.ellipse, pen.rectangle)[kind]((x, y, right, bottom), fill=fill)
    return side, side


def write_case(folder: Path, draw: Draw, images: int) -> Path:
    """Each image has up to five objects, each in a cell of its own, over streaks on mottled ground."""
    rng = random.Random(0)
    for split, count in ("train", images), ("val", 50):
        (folder / split / "images").mkdir(parents=True)
        (folder / split / "labels").mkdir()
        for index in range(count):
            picture = Image.frombytes("RGB", (32, 24), bytes(rng.randrange(30, 140) for _ in range(32 * 24 * 3)))
            picture = picture.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
            pen = ImageDraw.Draw(picture)
            for _ in range(12):
                pen.line([rng.uniform(0, side) for side in (WIDTH, HEIGHT) * 2], fill=colour(rng), width=2)
            rows = []
            for cell in rng.sample(range(9), rng.randint(2, 5)):
                x, y, kind = cell % 3 * 210 + rng.randrange(65), cell // 3 * 160 + rng.randrange(55), rng.randrange(3)
                width, height = draw(pen, rng, x, y, kind)
                box = (x + width / 2) / WIDTH, (y + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT
                rows.append(f"{kind} {' '.join(map(str, box))}\n")
            picture.save(folder / split / "images" / f"{index}.jpg", quality=90)
            (folder / split / "labels" / f"{index}.txt").write_text("".join(rows))
    (folder / "data.yaml").write_text("train: train/images\nval: val/images\nnames: [a, b, c]\n")
    return folder
