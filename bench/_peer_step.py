"""What the PyTorch sides of training_step.py share."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torchvision.io import decode_image
from torchvision.transforms.functional import pil_to_tensor


def read_images(data: str) -> tuple[list[torch.Tensor], list[dict[str, torch.Tensor]]]:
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


def time_steps(steps: int, optimizer: torch.optim.Optimizer, losses: Callable[[], dict[str, torch.Tensor]]) -> None:
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.stack(list(losses().values())).sum().backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))
