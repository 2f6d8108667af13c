"""Training images from one core, flipped and scaled to about 800x1333, as 8-bit pixels with their boxes."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _harness import LANNER, run, write_dataset
from _table import Row, faster, print_table


def torchvision(data: str, count: str) -> None:
    import torch
    from torchvision import tv_tensors
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    files = sorted(Path(data, "train", "images").iterdir())
    transforms = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomShortestSize(list(range(640, 801, 32)), 1333)])

    class Photos(torch.utils.data.Dataset[Any]):
        def __getitem__(self, index: int) -> Any:
            image = decode_image(str(files[index % len(files)]))
            boxes = tv_tensors.BoundingBoxes([[10, 10, 90, 90]] * 8, format="XYXY", canvas_size=image.shape[1:])
            return transforms(tv_tensors.Image(image), boxes)

    start = time.perf_counter()
    for _ in torch.utils.data.DataLoader(Photos(), 2, sampler=range(int(count)), collate_fn=list):
        pass
    print(json.dumps((time.perf_counter() - start) / int(count)))


def rows() -> Iterator[Row]:
    on_one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    for title, size, count, target in ("640x480", (640, 480), 300, "2"), ("12 megapixels", (4000, 3000), 24, "5"):
        ours, theirs = [], []
        with tempfile.TemporaryDirectory() as scratch:
            data = write_dataset(Path(scratch), [(*size, 8)] * 4, grain=True)
            for _ in range(3):
                ours.append(1000 * run(*on_one_core, LANNER.with_name("loader_rate"), data, count)[0])
                theirs.append(1000 * run(*on_one_core, sys.executable, __file__, data, count)[0])
        yield faster(f"loader, JPEGs of {title}", "torchvision's DataLoader", ours, theirs, target, "ms")


if __name__ == "__main__":
    torchvision(*sys.argv[1:]) if sys.argv[1:] else print_table(rows())
