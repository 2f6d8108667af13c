"""A torchvision user's script: DATA WEIGHTS SECONDS THREADS. DATA is in COCO's layout.

It trains a Faster R-CNN on ResNet-18 and FPN with `faster-rcnn-lite`'s size, batch, optimiser, rate and schedule, and
prints its detections on `val`. With 0 seconds it ends after one step.
"""

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2
from torchvision.io import decode_image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms import v2

RATE = 5e-4


def batches(dataset: Any) -> Iterator[Any]:
    loader = torch.utils.data.DataLoader(
        dataset, 4, shuffle=True, collate_fn=lambda rows: tuple(zip(*rows, strict=True))
    )
    while True:
        yield from loader


def train(model: Any, dataset: Any, seconds: float) -> None:
    optimizer = torch.optim.AdamW(
        [value for value in model.parameters() if value.requires_grad], RATE, weight_decay=0.05
    )
    start = time.perf_counter()
    for images, targets in batches(dataset):
        progress = (time.perf_counter() - start) / max(seconds, 1e-9)
        optimizer.param_groups[0]["lr"] = (
            RATE * min(1, 0.1 + progress / 0.08) * (1 + math.cos(math.pi * min(progress, 1))) / 2
        )
        optimizer.zero_grad()
        sum(model(images, [{key: one[key] for key in ("boxes", "labels")} for one in targets]).values()).backward()
        optimizer.step()
        if time.perf_counter() - start > seconds:
            return


def main(data: Path, weights: str, seconds: float) -> None:
    transforms = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)])
    dataset = CocoDetection(data / "train", data / "annotations" / "instances_train.json", transforms=transforms)
    names = {number: one["name"] for number, one in dataset.coco.cats.items()}
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, trainable_layers=3)
    assert not backbone.body.load_state_dict(load_file(weights), strict=False).missing_keys
    model = FasterRCNN(backbone, max(names) + 1, min_size=512, max_size=512)
    train(model, wrap_dataset_for_transforms_v2(dataset), seconds)
    found = []
    for file in sorted((data / "val").iterdir()) if seconds > 0 else []:
        with torch.no_grad():
            result = model.eval()([decode_image(str(file)) / 255])[0]
        for (x1, y1, x2, y2), label, score in zip(
            *(result[key].tolist() for key in ("boxes", "labels", "scores")), strict=True
        ):
            found.append({"file": str(file), "class": names[label], "score": score, "bbox": [x1, y1, x2 - x1, y2 - y1]})
    print(json.dumps(found), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    sys.stdout = sys.stderr  # pycocotools chatters
    torch.manual_seed(0)
    torch.set_num_threads(int(sys.argv[4]))
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
    os._exit(0)
