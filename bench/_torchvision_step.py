"""torchvision's side of training_step.py: DATA WEIGHTS STEPS RATE THREADS. Prints each step's seconds."""

import json
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torchvision.io import decode_image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import box_convert


def read_image(file: Path) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    image = decode_image(str(file)) / 255
    lines = (file.parents[1] / "labels" / f"{file.stem}.txt").read_text().splitlines()
    rows = torch.tensor([[float(value) for value in line.split()] for line in lines])
    boxes = box_convert(rows[:, 1:], "cxcywh", "xyxy") * torch.tensor([image.shape[2], image.shape[1]] * 2)
    return image, {"boxes": boxes, "labels": rows[:, 0].long() + 1}


def main(data: str, weights: str, steps: str, rate: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    state = load_file(weights)
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    model = FasterRCNN(backbone, len(state["roi_heads.box_predictor.cls_score.bias"])).train()
    model.load_state_dict(state)
    del state
    trained = [value for value in model.parameters() if value.requires_grad]
    optimizer = torch.optim.SGD(trained, lr=float(rate), momentum=0.9, weight_decay=1e-4)
    images, targets = zip(*map(read_image, sorted(Path(data, "train", "images").iterdir())), strict=True)
    seconds = []
    for _ in range(int(steps)):
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.stack(list(model(list(images), list(targets)).values())).sum().backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
