"""How many changed copies of real photos `lanner check` finds, and how its time grows with the number of images."""

import argparse
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from _harness import CHECKOUT, LANNER, run, timed
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

Matrix = NDArray[np.float64]
PHOTOS = 100


def about_centre(
    scale_x: float = 1, scale_y: float = 1, degrees: float = 0, shift: float = 0
) -> Callable[[int, int], Matrix]:
    """From a photo's pixels to its copy's, for a width and a height."""

    def matrix(width: int, height: int) -> Matrix:
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        linear = np.array([[cos, -sin], [sin, cos]]) * (scale_x, scale_y)
        centre = np.array([width, height]) / 2
        return np.vstack([np.column_stack([linear, centre - linear @ centre + (shift * width, 0)]), [0, 0, 1]])

    return matrix


COPIES = {
    "half the size, JPEG quality 40": about_centre(),
    "mirrored, 30% darker": about_centre(scale_x=-1),
    "panned by 2%": about_centre(1.04, 1.04, shift=0.02),
    "cropped by 10%": about_centre(1.11, 1.11),
    "turned by 5 degrees": about_centre(degrees=5),
    "cropped by 25%": about_centre(1.33, 1.33),
}


def save(file: Path, image: Image.Image, rows: list[tuple[int, Matrix]], quality: int = 90) -> None:
    """Each row is a class and the corners of a box, in shares of the sides."""
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, quality=quality)
    boxes = [(kind, points.min(0).clip(0, 1), points.max(0).clip(0, 1)) for kind, points in rows]
    lines = [
        " ".join(map(str, [kind, *(low + high) / 2, *(high - low)])) for kind, low, high in boxes if min(high - low) > 0
    ]
    file.with_suffix(".txt").write_text("\n".join(lines))


def leaks_in(folder: Path) -> int:
    report, _ = run(LANNER, "check", folder, "--json")
    return sum(one["count"] for one in report["diagnostics"] if one["code"] == "near-duplicate-leak")


def rates(data: Path, scratch: Path) -> dict[str, int]:
    """The copies have names that say nothing. The last figure is for other photos of the same dataset."""
    run(LANNER, "convert", data, "--json", "--to", "coco", "--out", scratch / "coco")
    coco = json.loads((scratch / "coco/annotations/instances_train.json").read_text())
    entries = [coco["images"][i] for i in np.random.default_rng(0).permutation(len(coco["images"]))[: 2 * PHOTOS]]
    for number, entry in enumerate(entries):
        image = Image.open(scratch / "coco/train" / entry["file_name"]).convert("RGB")
        size = np.array(image.size)
        rows = [
            (item["category_id"], np.array([[x, y], [x + w, y], [x, y + h], [x + w, y + h]]) / size)
            for item in coco["annotations"]
            if item["image_id"] == entry["id"]
            for x, y, w, h in [item["bbox"]]
        ]
        image.thumbnail((480, 480))
        size = np.array(image.size)
        save(scratch / (f"train/a{number}.jpg" if number < PHOTOS else f"other photos/val/b{number}.jpg"), image, rows)
        for name, matrix_for in COPIES.items() if number < PHOTOS else ():
            matrix = matrix_for(*image.size)
            copy = image.transform(image.size, Image.Transform.AFFINE, np.linalg.inv(matrix)[:2].ravel().tolist())
            copy = (
                copy.reduce(2)
                if "half" in name
                else ImageEnhance.Brightness(copy).enhance(0.7 if "darker" in name else 1)
            )
            moved = [(kind, (points * size @ matrix[:2, :2].T + matrix[:2, 2]) / size) for kind, points in rows]
            save(scratch / name / f"val/b{number}.jpg", copy, moved, quality=40 if "half" in name else 90)
    for name in *COPIES, "other photos":
        (scratch / name / "train").symlink_to(scratch / "train")
    return {name: leaks_in(scratch / name) for name in (*COPIES, "other photos")}


def seconds_for(count: int, folder: Path) -> float:
    """Small pictures, so that comparing them is a large part of the check. Half are frames of one fixed camera."""
    rng = np.random.default_rng(0)
    view = rng.integers(0, 200, (16, 16))
    for number in range(count):
        pixels = view + rng.integers(0, 56, (16, 16)) if number % 2 else rng.integers(0, 256, (16, 16))
        content = io.BytesIO()
        Image.fromarray(pixels.astype(np.uint8)).save(content, "PNG", compress_level=0)
        file = folder / ("train" if number % 5 else "val") / f"{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.getvalue())
        file.with_suffix(".txt").write_text("0 {} {} 0.3 0.3\n".format(*rng.uniform(0.2, 0.8, 2)))
    return timed(LANNER, "check", folder, "--json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shared = CHECKOUT.parent / "shared" / "data"
    parser.add_argument(
        "--data", type=Path, nargs="*", default=[shared / name for name in ("aquarium", "bccd", "potholes")]
    )
    parser.add_argument("--images", type=int, nargs="*", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for data in arguments.data:
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"{data.name}, of {PHOTOS}:", rates(data, Path(scratch)) if data.exists() else "skipped: it is not here"
            )
    for count in arguments.images:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{count:,} images: {seconds_for(count, Path(scratch)):.1f} s")


if __name__ == "__main__":
    main()
