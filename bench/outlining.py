"""Masks from boxes: SAM's speed beside transformers', its masks beside the potholes' own, and what they teach."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import _test_helpers  # noqa: F401
from _harness import CHECKOUT, LANNER, THREADS, run
from _table import Row, faster, print_table
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

POTHOLES = CHECKOUT.parent / "shared" / "data" / "potholes"


def least_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def speed_rows(folder: Path, rounds: int) -> Iterator[Row]:
    """Lanner's times include resizing the picture and encoding the mask, and transformers' are of its network alone."""
    import torch
    from PIL import Image
    from published import published_sam
    from transformers_sam import sam_at

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    weights = published_sam(folder)
    Image.effect_noise((640, 480), 50).convert("RGB").save(folder / "picture.jpg")

    def their_seconds(model: Any, side: int) -> tuple[float, float]:
        pixels, box = torch.randn(1, 3, side, side), torch.tensor([[[1.0, 1, 3, 3]]]) * side / 4
        embeddings = model.get_image_embeddings(pixels)
        return (
            least_seconds(lambda: model.get_image_embeddings(pixels)),
            least_seconds(lambda: model(image_embeddings=embeddings, input_boxes=box, multimask_output=False)),
        )

    for side in 512, 1024:
        model = sam_at(side, weights)
        words = [str(word) for word in (LANNER.with_name("outline_rate"), folder / "picture.jpg", side, THREADS)]
        times = [
            ([float(word) for word in subprocess.check_output(words).split()], their_seconds(model, side))
            for _ in range(rounds)
        ]
        for index, work in enumerate(("a picture", "a box")):
            ours, theirs = ([1000 * one[who][index] for one in times] for who in (0, 1))
            yield faster(f"SAM 2.1 tiny at {side}, {work}", "transformers", ours, theirs, "1.3", "ms")


def write_copies(data: Path, folder: Path) -> None:
    """As COCO: `drawn` with its own masks, `boxes` with none, and `made` with SAM's."""
    run(LANNER, "convert", data, "--to", "coco", "--out", folder / "drawn", "--json")
    run(LANNER, "convert", data, "--to", "coco", "--task", "boxes", "--out", folder / "boxes", "--json")
    run(LANNER, "convert", folder / "boxes", "--to", "coco", "--outline", "--out", folder / "made", "--json")


def print_overlaps(folder: Path) -> None:
    print("\n| Split | Objects | Mean IoU with the drawn mask | The box alone | Target |\n|---|---|---|---|---|")
    for file in sorted((folder / "drawn" / "annotations").glob("*.json")):
        drawn, made = COCO(), COCO()
        for coco, name in (drawn, "drawn"), (made, "made"):
            coco.dataset = json.loads((folder / name / "annotations" / file.name).read_text())
            coco.imgs = {image["id"]: image for image in coco.dataset["images"]}
        overlaps, of_boxes = [], []
        for theirs, ours in zip(drawn.dataset["annotations"], made.dataset["annotations"], strict=True):
            if theirs["segmentation"] and not theirs["iscrowd"]:
                truth = drawn.annToRLE(theirs)
                overlaps.append(coco_masks.iou([made.annToRLE(ours)], [truth], [0]).item())
                of_boxes.append(min(1, coco_masks.area(truth) / (theirs["bbox"][2] * theirs["bbox"][3])))
        means = f"{statistics.mean(overlaps):.3f} | {statistics.mean(of_boxes):.3f}"
        print(f"| {file.stem.removeprefix('instances_')} | {len(overlaps)} | {means} | 0.78 |", flush=True)


def print_training(folder: Path, length: list[str], seeds: list[int]) -> None:
    """Both runs are judged on the drawn masks. Each starts with the made masks in its cache, and with no features."""
    from published import users_cache

    print(
        "\n| Seed | Mask AP from drawn masks | From boxes alone | Share | Target | Steps |\n|---|---|---|---|---|---|"
    )
    for seed in seeds:
        aps, steps = [], []
        for name in "drawn", "boxes":
            out = folder / f"run-{name}-{seed}"
            cache = folder / f"cache-{name}-{seed}"
            cache.mkdir()
            for part in "weights", "masks":
                (cache / part).symlink_to(users_cache() / part)
            words = ("train", folder / name, "--task", "masks", "--out", out, "--seed", seed, *length, "--json")
            steps.append(run("env", f"LANNER_CACHE={cache}", LANNER, *words)[0]["steps"])
            aps.append(run(LANNER, "eval", out, folder / "drawn", "--json")[0]["metrics"]["segm"]["AP"])
        print(
            f"| {seed} | {aps[0]:.3f} | {aps[1]:.3f} | {aps[1] / aps[0]:.2f} | 0.85 | {steps[0]}, {steps[1]} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["speed", "overlap", "training"])
    parser.add_argument("--data", type=Path, default=POTHOLES, help="a dataset with drawn masks and a val split")
    parser.add_argument("--time", default="5m", help="of each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    parts = options.parts or ["speed", "overlap", "training"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "speed" in parts:
            print_table(speed_rows(folder, options.rounds))
        if "overlap" in parts or "training" in parts:
            write_copies(options.data, folder)
            print_overlaps(folder)
        if "training" in parts:
            print_training(folder, ["--time", options.time], options.seeds)


if __name__ == "__main__":
    main()
