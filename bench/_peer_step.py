"""What the PyTorch sides of training_step.py share. Each takes Settings as arguments, and makes a step for each line
that it reads."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from PIL import Image, ImageDraw
from torchvision.io import decode_image
from torchvision.transforms.functional import pil_to_tensor

Batch = tuple[list[torch.Tensor], list[dict[str, torch.Tensor]]]
Losses = dict[str, torch.Tensor]


@dataclass
class Settings:
    data: str
    weights: str
    rate: float
    device: str
    at_best: bool

    @classmethod
    def given(cls) -> Self:
        data, weights, rate, threads, device, manner = sys.argv[1:]
        torch.set_num_threads(int(threads))
        return cls(data, weights, float(rate), device, manner == "best")


def read_images(data: str) -> Batch:
    """The training images of a dataset of outlines, and their targets as torchvision takes them."""
    images, targets = [], []
    for file in sorted(Path(data, "train", "images").iterdir()):
        images.append(decode_image(str(file)) / 255)
        size = images[-1].shape[2], images[-1].shape[1]
        lines = (file.parents[1] / "labels" / f"{file.stem}.txt").read_text().splitlines()
        rows = torch.tensor([[float(value) for value in line.split()] for line in lines])
        outlines = rows[:, 1:].reshape(len(rows), -1, 2) * torch.tensor(size)
        masks = [Image.new("L", size) for _ in outlines]
        for mask, outline in zip(masks, outlines, strict=True):
            ImageDraw.Draw(mask).polygon(outline.flatten().tolist(), fill=1)
        boxes = torch.cat([outlines.amin(1), outlines.amax(1)], 1)
        targets.append(
            {
                "boxes": boxes,
                "labels": rows[:, 0].long() + 1,
                "masks": torch.cat([pil_to_tensor(mask) for mask in masks]),
            }
        )
    return images, targets


def corner_of(batch: Batch) -> Batch:
    """A small piece of the first image, with one object, for warming up."""
    image = batch[0][0][:, :320, :448]
    box = torch.tensor([[40.0, 40, 200, 200]], device=image.device)
    return [image], [{"boxes": box, "labels": batch[1][0]["labels"][:1], "masks": batch[1][0]["masks"][:1, :320, :448]}]


def serve(
    settings: Settings,
    model: Any,
    losses: Callable[[Batch], Losses],
    options: dict[str, Any],
    kind: Any = torch.optim.SGD,
) -> None:
    on_gpu = settings.device != "cpu"
    images, targets = read_images(settings.data)
    batch = (
        [image.to(settings.device) for image in images],
        [{key: value.to(settings.device) for key, value in one.items()} for one in targets],
    )
    optimizer = kind([value for value in model.parameters() if value.requires_grad], lr=settings.rate, **options)
    capability = torch.cuda.get_device_capability(settings.device)[0] if on_gpu else 0
    half = torch.bfloat16 if capability >= 8 else torch.float16
    scaler = torch.GradScaler(enabled=capability == 7)

    def step(given: Batch) -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cuda", half, enabled=capability >= 7):
            loss = torch.stack([value.float() for value in losses(given).values()]).sum()
        scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        scaler.step(optimizer)
        scaler.update()
        if on_gpu:
            torch.cuda.synchronize(settings.device)
        return time.perf_counter() - start

    def seconds_in(layout: torch.memory_format) -> float:
        model.to(memory_format=layout)
        return min(step(corner_of(batch)) for _ in range(2))

    if settings.at_best:
        layouts = torch.channels_last, torch.contiguous_format
        model.to(memory_format=layouts[0] if on_gpu else min(layouts, key=seconds_in))
    else:
        step(corner_of(batch))
    print("{}", flush=True)
    for _ in sys.stdin:
        seconds = statistics.median(step(batch) for _ in range(20 if on_gpu else 1))
        peak = (
            torch.cuda.max_memory_reserved(settings.device)
            if on_gpu
            else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        )
        print(json.dumps([seconds, peak]), flush=True)
