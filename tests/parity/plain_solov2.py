"""SOLOv2 in plain PyTorch, from its definition, over a dict of weights."""

import torch
import torch.nn.functional as F
from torchvision.ops import sigmoid_focal_loss

GRIDS = [40, 36, 24, 16, 12]
RANGES = [(1, 96), (48, 192), (96, 384), (192, 768), (384, 2048)]
FLOORS = [8, 8, 16, 32, 32]


def resized(x, size):
    return F.interpolate(x, size=size, mode="bilinear")


def with_coordinates(x):
    y, across = torch.meshgrid(torch.linspace(-1, 1, x.shape[2]), torch.linspace(-1, 1, x.shape[3]), indexing="ij")
    return torch.cat([x, torch.stack([across, y]).expand(len(x), -1, -1, -1)], 1)


def conv(w, name, x):
    return F.conv2d(x, w[f"{name}.weight"], w.get(f"{name}.bias"), padding="same")


def unit(w, name, index, x):
    norm = f"{name}.{index + 1}"
    return F.group_norm(conv(w, f"{name}.{index}", x), 32, w[f"{norm}.weight"], w[f"{norm}.bias"]).relu()


def tower(w, name, x):
    for index in 0, 3, 6, 9:
        x = unit(w, name, index, x)
    return x


def heads(w, levels):
    """Each grid's logits and kernels, and the mask features."""
    inputs = [resized(levels[0], levels[1].shape[2:]), *levels[1:4], resized(levels[4], levels[3].shape[2:])]
    logits, kernels, total = [], [], 0
    for x, side in zip(inputs, GRIDS, strict=True):
        x = resized(with_coordinates(x), (side, side))
        kernels.append(conv(w, "ins_head.kernel_pred", tower(w, "ins_head.kernel_tower", x)))
        logits.append(conv(w, "ins_head.cate_pred", tower(w, "ins_head.cate_tower", x[:, :-2])))
    for level, x in enumerate([*levels[:3], with_coordinates(levels[3])]):
        for index in range(max(level, 1)):
            x = unit(w, f"mask_head.convs_all_levels.{level}.conv{index}", 0, x)
            x = resized(x, (2 * x.shape[2], 2 * x.shape[3])) if level else x
        total = total + x
    return logits, kernels, unit(w, "mask_head.conv_pred", 0, total)


def by_cell(maps):
    return torch.cat([x.flatten(2) for x in maps], 2).transpose(1, 2)


def centroid(mask):
    """x, y"""
    return mask.nonzero().double().mean(0).flip(0)


def targets(picture, canvas):
    """Each cell's class or -1, and the (cell, object) entries."""
    labels, entries = [], []
    for side, (low, high) in zip(GRIDS, RANGES, strict=True):
        first, grid = sum(map(len, labels)), torch.full((side, side), -1)
        for index, (box, mask) in enumerate(zip(picture.boxes, picture.masks, strict=True)):
            sides = box[2:] - box[:2]
            if not low <= sides.prod().sqrt() <= high:
                continue
            own, near, far = (
                (side * (centroid(mask) + sign * 0.1 * sides) / torch.tensor(canvas[::-1])).floor().long()
                for sign in (0, -1, 1)
            )
            (left, top), (right, bottom) = near.max(own - 1).clamp(min=0), far.min(own + 1).clamp(max=side - 1)
            grid[top : bottom + 1, left : right + 1] = picture.classes[index]
            entries += [(first + y * side + x, index) for y in range(top, bottom + 1) for x in range(left, right + 1)]
        labels.append(grid.flatten())
    return torch.cat(labels), entries


def focal(logits, labels):
    return sigmoid_focal_loss(logits, F.one_hot(labels + 1, logits.shape[-1] + 1)[..., 1:].float(), reduction="sum")


def dice(found, wanted, epsilon):
    found, wanted = found.flatten(1), wanted.flatten(1)
    return 1 - 2 * (found * wanted).sum(1) / (found.square().sum(1) + wanted.square().sum(1) + epsilon)


def losses(outputs, all_targets, all_masks):
    logits, kernels, features = by_cell(outputs[0]), by_cell(outputs[1]), outputs[2]
    labels, dices = torch.stack([labels for labels, _ in all_targets]), []
    for image, ((_, entries), masks) in enumerate(zip(all_targets, all_masks, strict=True)):
        cells, objects = torch.tensor(entries).T
        wanted = (resized(masks[None], features.shape[2:])[0] >= 0.5).float()[objects]
        dices.append(dice(torch.einsum("nc,chw->nhw", kernels[image, cells], features[image]).sigmoid(), wanted, 0.002))
    return {"class": focal(logits, labels) / ((labels >= 0).sum() + 1), "mask": 3 * torch.cat(dices).mean()}


def matrix_nms(masks, classes, scores):
    """The scores are sorted, best first."""
    flat = masks.flatten(1).float()
    shared = flat @ flat.T
    ious = (shared / (flat.sum(1) + flat.sum(1)[:, None] - shared)).triu(1) * (classes == classes[:, None])
    return scores * (-2 * (ious**2 - ious.amax(0)[:, None] ** 2)).exp().amin(0)


def detect(outputs, image):
    """Scores, classes and maps."""
    scores = [x.sigmoid() for x in outputs[0]]
    scores = by_cell([x * (x == F.max_pool2d(x, 2, 1, 1)[..., :-1, :-1]) for x in scores])[image]
    cells, classes = (scores > 0.1).nonzero().T
    maps = torch.einsum("nc,chw->nhw", by_cell(outputs[1])[image, cells], outputs[2][image]).sigmoid()
    areas = (maps > 0.5).sum((1, 2))
    scores = scores[cells, classes] * (maps * (maps > 0.5)).sum((1, 2)) / areas
    large = (areas > torch.tensor(FLOORS).repeat_interleave(torch.tensor(GRIDS) ** 2)[cells]).nonzero()[:, 0]
    order = large[scores[large].argsort(descending=True)][:500]
    scores, best = matrix_nms(maps[order] > 0.5, classes[order], scores[order]).sort(descending=True)
    kept = order[best[scores >= 0.05][:100]]
    return scores[: len(kept)], classes[kept], maps[kept]
