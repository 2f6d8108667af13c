"""torchvision's side of training_step.py. See _peer_step.py. Given only MODEL FILE, it writes seeded weights."""

import sys
from typing import Any

import torch
from _peer_step import Batch, Losses, Settings, serve
from torchvision.models.detection import FasterRCNN, MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone


def model_of(with_masks: bool, outputs: int) -> Any:
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    return (MaskRCNN if with_masks else FasterRCNN)(backbone, outputs).train()


def write_seeded(model: str, file: str) -> None:
    """Weights for where none can be downloaded. Small gains keep the activations of a frozen BatchNorm in range."""
    state = model_of("mask" in model, 4).state_dict()
    torch.save({name: value * 0.1 if name.endswith("bn3.weight") else value for name, value in state.items()}, file)


def read_weights(file: str) -> Any:
    if file.endswith(".pth"):
        return torch.load(file)
    from safetensors.torch import load_file  # which the machine of a GPU bundle need not have

    return load_file(file)


def main(settings: Settings) -> None:
    state = read_weights(settings.weights)
    with_masks = "roi_heads.mask_predictor.conv5_mask.bias" in state
    model = model_of(with_masks, len(state["roi_heads.box_predictor.cls_score.bias"]))
    model.load_state_dict(state)
    del state
    model.transform.resize = lambda image, target: (image, target)  # the images have their size already

    def losses(batch: Batch) -> Losses:
        images, targets = batch
        wanted = [{key: value for key, value in one.items() if key != "masks" or with_masks} for one in targets]
        return dict(model(images, wanted))

    serve(settings, model.to(settings.device), losses, {"momentum": 0.9, "weight_decay": 1e-4})


if __name__ == "__main__":
    torch.manual_seed(0)
    write_seeded(*sys.argv[1:]) if len(sys.argv) == 3 else main(Settings.given())
