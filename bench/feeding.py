"""What it takes to feed a GPU: the loader's cores for 300 images a second, and the step on photos of mixed shapes."""

import os
import tempfile
from pathlib import Path

from _harness import LANNER, run, write_dataset
from _table import faster, print_table

IMAGES_A_SECOND = 300
SHAPES = ((640, 480), (480, 640), (640, 360), (600, 600), (640, 427))


def print_cores() -> None:
    print("| JPEGs | Model | Decoded each time | Kept in memory |\n|---|---|---|---|")
    on_one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    for title, size, count in ("640x480", (640, 480), 100), ("12 megapixels", (4000, 3000), 24):
        with tempfile.TemporaryDirectory() as scratch:
            data = write_dataset(Path(scratch), [(*size, 8)] * 4, grain=True)
            for model, side in ("faster-rcnn-r50", "800x1333"), ("yolov6-n", "640"):
                seconds = [
                    run(*on_one_core, LANNER.with_name("loader_rate"), data, count, model, side, room)[0]
                    for room in (0, 2**32)
                ]
                cells = (f"{1000 * each:.1f} ms, {IMAGES_A_SECOND * each:.1f} cores" for each in seconds)
                print(f"| {title} | `{model}`, {side} | {' | '.join(cells)} |", flush=True)


def print_mixed_shapes() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = write_dataset(Path(scratch, "data"), [(*shape, 4) for shape in SHAPES] * 16)
        options = (
            "--model",
            "yolov6-n",
            "--size",
            256,
            "--batch",
            8,
            "--steps",
            20,
            "--augment",
            "flip",
            "--eval-every",
            0,
        )
        times: dict[str, list[float]] = {"canvas": [], "shuffled": []}
        for round_number in range(3):
            for name, own in times.items():
                out = Path(scratch, f"{name}-{round_number}")
                own.append(
                    run(LANNER, "train", data, "--out", out, *options, "--batching", name, "--json")[0]["step_seconds"]
                )
    print_table(
        [
            faster(
                "`yolov6-n` step, 256, batch 8, five shapes",
                "`--batching shuffled`",
                times["canvas"],
                times["shuffled"],
                "",
            )
        ]
    )


if __name__ == "__main__":
    print_cores()
    print_mixed_shapes()
