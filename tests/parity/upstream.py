"""Compares `lanner predict` on another trainer's file with that trainer's own detections."""

import json
import subprocess
from pathlib import Path

import numpy as np
import probe
import torch
import torchvision
from PIL import Image
from pycocotools import mask as rle

CHECKOUT = Path(__file__).resolve().parents[2]


def lanner(*words, expect=0):
    done = subprocess.run([CHECKOUT / "build/bin/lanner", *map(str, words), "--json"], capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return json.loads(done.stdout)


def sample_images(folder):
    """Photos, or without the real datasets, drawings. At size 320x500 only the last is resized."""
    data = CHECKOUT.parent / "shared" / "data"
    photos = [min((data / name).rglob("*.jpg"), default=None) for name in ("bccd", "aquarium/test", "potholes")]
    files = []
    for index, (photo, size) in enumerate(zip(photos, [(427, 320), (320, 450), (400, 300)], strict=True)):
        picture = Image.open(photo) if photo else torchvision.transforms.ToPILImage()(probe.draw_picture(*size).pixels)
        files.append(folder / f"{index}.png")
        picture.convert("RGB").resize(size).save(files[-1])
    return files


def pixels_of(file):
    return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1)


@torch.no_grad()
def make_lifelike(model, pixel_scale=1):
    """Changes a new ResNet model's weights, under any trainer's names, to give bounded and varied activations."""
    weights = model.state_dict()
    for name, value in weights.items():
        if name.endswith("running_var"):
            norm = name.removesuffix("running_var")
            value.uniform_(0.7, 1.3)
            weights[norm + "weight"].uniform_(0.7, 1.3).mul_(0.2 if norm.endswith(("bn3.", "conv3.norm.")) else 1)
            weights[norm + "running_mean"].normal_(0, 0.1)
        elif name.endswith(".bias"):
            value.add_(torch.randn_like(value), alpha=0.02)
        elif value.dim() == 4 and value.shape[1] == 3:
            value.normal_(0, 0.08 / pixel_scale)
        elif value.dim() > 1 and name.endswith(".weight"):
            gain = 0.3 if "bbox_pred" in name or "deltas" in name else 1.5 if "cls_score" in name else 1.1
            value.normal_(0, gain / value[0].numel() ** 0.5)
    return model.eval()


def assert_same_detections(weights, theirs, *options, resized_share=0.7, least_mask_iou=0.75):
    """theirs: image file -> boxes, scores, class ids and masks or None.

    Resizers round differently, and random weights magnify that, so only an image that keeps its size agrees closely.
    """
    out = weights.parent / "found"
    as_theirs = "--threshold", 0, "--row-per-class", "--max-detections", max(len(own[1]) for own in theirs.values())
    report = lanner("predict", weights, *theirs, "--out", out, *as_theirs, "--no-pictures", *options)
    found = json.loads((out / "predictions.json").read_text())
    for image, (boxes, scores, ids, masks) in theirs.items():
        own = [one for one in found if one["file"] == str(image)]
        assert len(scores) >= 20
        assert abs(len(own) - len(scores)) <= 0.1 * len(scores)
        corners = torchvision.ops.box_convert(torch.tensor([one["bbox"] for one in own]), "xywh", "xyxy")
        gaps = (boxes[:, None] - corners).abs().amax(2)
        gaps += 100 * (scores[:, None] - torch.tensor([one["score"] for one in own])).abs()
        gaps += 1000 * (ids[:, None] != torch.tensor([one["class_id"] for one in own]))
        gap, rows = gaps.min(1)
        reach, share = (0.05, 0.98) if 320 in Image.open(image).size else (1.5, resized_share)
        print("matched", (gap < reach).float().mean().item(), "median gap", gap.median().item())
        assert (gap < reach).float().mean() >= share
        if masks is not None and reach < 1:
            pasted = torch.tensor(np.array([rle.decode(own[row]["segmentation"]) for row in rows[gap < 1.5]])).bool()
            overlap = (pasted & masks[gap < 1.5]).sum() / (pasted | masks[gap < 1.5]).sum()
            print("mask IoU", overlap.item())
            assert overlap > least_mask_iou  # each trainer pastes in its own way, and random masks are all edge
    return " ".join(one["message"] for one in report["diagnostics"])
