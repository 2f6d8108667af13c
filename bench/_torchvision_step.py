"""torchvision's side of training_step.py: DATA WEIGHTS STEPS RATE THREADS. Prints each step's seconds."""

import sys

import torch
from _peer_step import read_images, time_steps
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN, MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone


def main(data: str, weights: str, steps: str, rate: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    state = load_file(weights)
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    kind = MaskRCNN if "roi_heads.mask_predictor.conv5_mask.bias" in state else FasterRCNN
    model = kind(backbone, len(state["roi_heads.box_predictor.cls_score.bias"])).train()
    model.load_state_dict(state)
    del state
    trained = [value for value in model.parameters() if value.requires_grad]
    optimizer = torch.optim.SGD(trained, lr=float(rate), momentum=0.9, weight_decay=1e-4)
    images, targets = read_images(data)
    if kind is FasterRCNN:
        for target in targets:
            del target["masks"]
    time_steps(int(steps), optimizer, lambda: model(images, targets))


if __name__ == "__main__":
    main(*sys.argv[1:])
