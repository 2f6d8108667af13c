"""CondInst in plain PyTorch, from its definition, over a dict of weights."""

import math

import torch
import torch.nn.functional as F
from plain_solov2 import by_cell, centroid, conv, dice, focal, tower
from torchvision.ops import batched_nms

HEAD = "proposal_generator.fcos_head"
RANGES = [(-1, 64), (64, 128), (128, 256), (256, 512), (512, math.inf)]


def upsampled(x, factor):
    height, width = x.shape[2:]
    x = F.pad(x, (0, 1, 0, 1), mode="replicate")
    x = F.interpolate(x, size=(factor * height + 1, factor * width + 1), mode="bilinear", align_corners=True)
    return F.pad(x, (factor // 2, 0, factor // 2, 0), mode="replicate")[..., : factor * height, : factor * width]


def points_of(maps):
    """Each cell's x, y and stride."""
    rows = []
    for level, x in enumerate(maps):
        stride = 8 << level
        cells = torch.cartesian_prod(torch.arange(x.shape[2]), torch.arange(x.shape[3])).flip(1)
        rows.append(F.pad((cells + 0.5) * stride, (0, 1), value=stride))
    return torch.cat(rows)


def box_head(w, levels):
    """By cell: logits, distances, centre-ness logits and controller values."""
    rows = []
    for level, x in enumerate(levels):
        hidden = tower(w, f"{HEAD}.bbox_tower", x)
        logits = conv(w, f"{HEAD}.cls_logits", tower(w, f"{HEAD}.cls_tower", x))
        distances = (w[f"{HEAD}.scales.{level}.scale"] * conv(w, f"{HEAD}.bbox_pred", hidden)).relu()
        rows.append((logits, distances, conv(w, f"{HEAD}.ctrness", hidden), conv(w, "controller", hidden)))
    return [by_cell(maps) for maps in zip(*rows, strict=True)]


def batch_norm(w, name, x, statistics, epsilon=1e-5):
    """With a dict for `statistics`, it trains, and records them there."""
    running = [f"{name}.running_mean", f"{name}.running_var"]
    if statistics is not None:
        statistics |= {key: torch.zeros_like(w[key]) for key in running}
    mean, variance = ((w if statistics is None else statistics)[key] for key in running)
    return F.batch_norm(x, mean, variance, w[f"{name}.weight"], w[f"{name}.bias"], statistics is not None, 1.0, epsilon)


def mask_features(w, levels, statistics):
    def unit(name, x):
        return batch_norm(w, f"mask_branch.{name}.1", conv(w, f"mask_branch.{name}.0", x), statistics).relu()

    x = (
        unit("refine.0", levels[0])
        + upsampled(unit("refine.1", levels[1]), 2)
        + upsampled(unit("refine.2", levels[2]), 4)
    )
    for index in range(4):
        x = unit(f"tower.{index}", x)
    return conv(w, "mask_branch.tower.4", x)


def draw_masks(features, values, points):
    """One image's features, and each instance's controller values and cell -> probabilities at stride 4."""
    pixels = points_of([features[None]])[:, :2].T.reshape(2, *features.shape[1:])
    maps = []
    for row, point in zip(values, points, strict=True):
        w1, w2, w3, b1, b2, b3 = row.split([80, 64, 8, 8, 8, 1])
        x = torch.cat([(point[:2, None, None] - pixels) / (8 * point[2]), features])
        x = F.conv2d(x, w1.view(8, 10, 1, 1), b1).relu()
        x = F.conv2d(x, w2.view(8, 8, 1, 1), b2).relu()
        maps.append(F.conv2d(x, w3.view(1, 8, 1, 1), b3))
    return upsampled(torch.stack(maps), 2)[:, 0].sigmoid()


def targets(picture, points):
    """Each cell's class or -1, its object, and its distances in strides."""
    places, strides = points[:, None, :2], points[:, None, 2]
    distances = torch.cat([places - picture.boxes[:, :2], picture.boxes[:, 2:] - places], 2)
    centres = torch.stack([centroid(mask) for mask in picture.masks])
    low, high = torch.tensor(RANGES)[(points[:, 2] / 8).log2().long()].T[..., None]
    fits = ((places - centres).abs().amax(2) < 1.5 * strides) & (distances.amin(2) > 0)
    fits &= (distances.amax(2) >= low) & (distances.amax(2) <= high)
    areas, objects = torch.where(fits, (picture.boxes[:, 2:] - picture.boxes[:, :2]).prod(1), math.inf).min(1)
    return (
        torch.where(areas < math.inf, picture.classes[objects], -1),
        objects,
        distances[range(len(points)), objects] / strides,
    )


def losses(outputs, features, points, all_targets, all_masks):
    logits, distances, centreness, values = outputs
    labels, objects, wanted = map(torch.stack, zip(*all_targets, strict=True))
    positive = labels >= 0
    found, wanted = distances[positive], wanted[positive]
    weights = (wanted.view(-1, 2, 2).amin(1) / wanted.view(-1, 2, 2).amax(1)).prod(1).sqrt()
    shared, hull, a, b = (
        x.view(-1, 2, 2).sum(1).prod(1) for x in (found.min(wanted), found.max(wanted), found, wanted)
    )
    giou = (shared + 1) / (a + b - shared + 1) - (hull - (a + b - shared)) / hull
    dices = [
        dice(draw_masks(features[image], values[image, own], points[own]), masks[objects[image, own], 2::4, 2::4], 1e-5)
        for image, (own, masks) in enumerate(zip(positive, all_masks, strict=True))
    ]
    return {
        "class": focal(logits, labels) / positive.sum(),
        "box": (weights * (1 - giou)).sum() / weights.sum(),
        "centreness": F.binary_cross_entropy_with_logits(centreness[positive][:, 0], weights),
        "mask": torch.cat(dices).mean(),
    }


def detect(outputs, features, points, image):
    """Boxes, scores, classes and maps."""
    logits, distances, centreness, values = (x[image] for x in outputs)
    products = logits.sigmoid() * centreness.sigmoid()
    cells, classes = (products > 0.05).nonzero().T
    assert len(cells) <= 1000
    reach = distances[cells] * points[cells, 2:]
    boxes = torch.cat([points[cells, :2] - reach[:, :2], points[cells, :2] + reach[:, 2:]], 1)
    scores = products[cells, classes].sqrt()
    kept = batched_nms(boxes, scores, classes, 0.6)[:100]
    return (
        boxes[kept],
        scores[kept],
        classes[kept],
        draw_masks(features[image], values[cells[kept]], points[cells[kept]]),
    )
