"""Files as other trainers write them, with seeded random weights."""

import math
import pickle
import re

import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

DETECTRON2_NAMES = [
    (r"body\.(conv1|bn1)", r"bottom_up.stem.\1"),
    (r"body\.layer(\d)", lambda found: f"bottom_up.res{int(found[1]) + 1}"),
    (r"bn(\d)", r"conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
    (r"fpn\.inner_blocks\.(\d)\.0", lambda found: f"fpn_lateral{int(found[1]) + 2}"),
    (r"fpn\.layer_blocks\.(\d)\.0", lambda found: f"fpn_output{int(found[1]) + 2}"),
    (r"rpn\.head\.conv\.0\.0", "proposal_generator.rpn_head.conv"),
    (r"rpn\.head\.cls_logits", "proposal_generator.rpn_head.objectness_logits"),
    (r"rpn\.head\.bbox_pred", "proposal_generator.rpn_head.anchor_deltas"),
    (r"fc(\d)", lambda found: f"fc{int(found[1]) - 5}"),
]
BENCHMARK_NAMES = [
    (r"body\.(conv1|bn1)", r"body.stem.\1"),
    (r"(inner|layer)_blocks\.(\d)\.0", lambda found: f"fpn_{found[1]}{int(found[2]) + 1}"),
    (r"conv\.0\.0", "conv"),
    (r"box_head", "box.feature_extractor"),
    (r"box_predictor", "box.predictor"),
]


def torchvision_model(**settings):
    """A Faster R-CNN with two classes, whose activations stay bounded."""
    torch.manual_seed(0)
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 3, **settings)
    for name, value in model.state_dict().items():
        if name.endswith("bn3.weight"):
            value.mul_(0.1)
    return model


def renamed(weights, rules):
    for pattern, replacement in rules:
        weights = {re.sub(pattern, replacement, name): value for name, value in weights.items()}
    return weights


def detectron2_weights(weights, first_size=32):
    weights = renamed(weights, DETECTRON2_NAMES)
    for part in "weight", "bias":  # the background has no box
        weights[f"roi_heads.box_predictor.bbox_pred.{part}"] = weights[f"roi_heads.box_predictor.bbox_pred.{part}"][4:]
    for level in range(5):
        size = first_size << level
        halves = [(size / math.sqrt(ratio) / 2, size * math.sqrt(ratio) / 2) for ratio in (0.5, 1, 2)]
        anchors = torch.tensor([[-width, -height, width, height] for width, height in halves])
        weights[f"proposal_generator.anchor_generator.cell_anchors.{level}"] = anchors
    pixels = {"pixel_mean": [103.53, 116.28, 123.675], "pixel_std": [1.0, 1.0, 1.0]}
    return weights | {name: torch.tensor(values).view(3, 1, 1) for name, values in pixels.items()}


def write_detectron2_pickle(file, weights):
    file.write_bytes(pickle.dumps({"model": {name: value.numpy() for name, value in weights.items()}}))


def as_module(weights):
    root = torch.nn.Module()
    for name, value in weights.items():
        *path, leaf = name.split(".")
        module = root
        for part in path:
            module = module._modules.setdefault(part, torch.nn.Module())
        module.register_parameter(leaf, torch.nn.Parameter(value.half()))
    return root
