"""YOLOv6 in plain, eager PyTorch, from its definition, over a dict of weights."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Network:
    """Never re-parameterised. In training it updates the running statistics among its weights."""

    weights: dict[str, Tensor]
    training: bool
    momentum: float = 0.03

    def norm(self, name: str, x: Tensor) -> Tensor:
        mean, variance, gain, shift = (
            self.weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        return F.batch_norm(x, mean, variance, gain, shift, self.training, self.momentum, 1e-3)

    def conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        return F.conv2d(x, weight, self.weights.get(f"{name}.bias"), stride, weight.shape[2] // 2)

    def normed(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        return self.norm(f"{name}.bn", self.conv(f"{name}.conv", x, stride))

    def cbr(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        return self.normed(f"{name}.block", x, stride).relu_()

    def rep(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        total = self.normed(f"{name}.rbr_dense", x, stride) + self.normed(f"{name}.rbr_1x1", x, stride)
        return (total + self.norm(f"{name}.rbr_identity", x) if total.shape == x.shape else total).relu_()

    def stack(self, name: str, x: Tensor, length: int = 4) -> Tensor:
        x = self.rep(f"{name}.conv1", x)
        for index in range(length - 1):
            x = self.rep(f"{name}.block.{index}", x)
        return x

    def pool(self, x: Tensor) -> Tensor:
        def cv(number: int, value: Tensor) -> Tensor:
            return self.cbr(f"backbone.ERBlock_5.2.cspsppf.cv{number}", value)

        pooled = [cv(4, cv(3, cv(1, x)))]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        return cv(7, torch.cat([cv(2, x), cv(6, cv(5, torch.cat(pooled, 1)))], 1))

    def fuse(self, name: str, top: Tensor, same: Tensor, fine: Tensor) -> Tensor:
        weight, bias = (self.weights[f"{name}.upsample.upsample_transpose.{part}"] for part in ("weight", "bias"))
        finer = self.cbr(f"{name}.downsample", self.cbr(f"{name}.cv2", fine), 2)
        return self.cbr(
            f"{name}.cv3",
            torch.cat([F.conv_transpose2d(top, weight, bias, 2), self.cbr(f"{name}.cv1", same), finer], 1),
        )

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores [N, cells, classes], boxes [N, cells, 4], and each cell's x, y and stride."""
        c = {1: self.rep("backbone.stem", pixels, 2)}
        for stage, length in zip((2, 3, 4, 5), (2, 4, 6, 2), strict=True):
            name = f"backbone.ERBlock_{stage}"
            c[stage] = self.stack(f"{name}.1", self.rep(f"{name}.0", c[stage - 1], 2), length)
        t5 = self.cbr("neck.reduce_layer0", self.pool(c[5]))
        t4 = self.cbr("neck.reduce_layer1", self.stack("neck.Rep_p4", self.fuse("neck.Bifusion0", t5, c[4], c[3])))
        n3 = self.stack("neck.Rep_p3", self.fuse("neck.Bifusion1", t4, c[3], c[2]))
        n4 = self.stack("neck.Rep_n3", torch.cat([self.cbr("neck.downsample2", n3, 2), t4], 1))
        n5 = self.stack("neck.Rep_n4", torch.cat([self.cbr("neck.downsample1", n4, 2), t5], 1))

        outputs: dict[str, list[Tensor]] = {"cls": [], "reg": []}
        rows = []
        for level, x in enumerate((n3, n4, n5)):
            x = F.silu(self.normed(f"detect.stems.{level}.block", x))
            for kind, maps in outputs.items():
                hidden = F.silu(self.normed(f"detect.{kind}_convs.{level}.block", x))
                maps.append(self.conv(f"detect.{kind}_preds.{level}", hidden).flatten(2).transpose(1, 2))
            cells = torch.cartesian_prod(torch.arange(x.shape[2]), torch.arange(x.shape[3])).flip(1)
            rows.append(F.pad((cells + 0.5) * (8 << level), (0, 1), value=8 << level))
        points = torch.cat(rows)
        reach = torch.cat(outputs["reg"], 1) * points[:, 2:]
        boxes = torch.cat([points[:, :2] - reach[..., :2], points[:, :2] + reach[..., 2:]], 2)
        return torch.cat(outputs["cls"], 1).sigmoid(), boxes, points


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The intersection and the union."""
    shared = (a[..., 2:].min(b[..., 2:]) - a[..., :2].max(b[..., :2])).clamp(min=0).prod(-1)
    return shared, (a[..., 2:] - a[..., :2]).clamp(min=0).prod(-1) + (b[..., 2:] - b[..., :2]).clamp(min=0).prod(
        -1
    ) - shared


@torch.no_grad()
def assign(
    scores: Tensor, boxes: Tensor, points: Tensor, objects: Tensor, classes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For one image: each cell's class or -1, its object's box, and its quality."""
    shared, either = overlap(objects[:, None], boxes)
    ious = shared / (either + 1e-9)
    merits = scores.T[classes] * ious**6
    inside = ((points[:, :2] > objects[:, None, :2]) & (points[:, :2] < objects[:, None, 2:])).all(2)
    claimed = torch.zeros_like(inside).scatter(1, torch.where(inside, merits, -1).topk(13).indices, True) & inside
    claimed = torch.where(claimed.sum(0) > 1, torch.arange(len(objects))[:, None] == ious.argmax(0), claimed)
    merits = merits * claimed
    qualities = merits * (ious * claimed).amax(1, keepdim=True) / (merits.amax(1, keepdim=True) + 1e-9)
    owners = claimed.byte().argmax(0)
    return torch.where(claimed.any(0), classes[owners], -1), objects[owners], qualities.amax(0)


def agreement(a: Tensor, b: Tensor, kind: str) -> Tensor:
    """SIoU or GIoU."""
    shared, either = overlap(a, b)
    hull = a[:, 2:].max(b[:, 2:]) - a[:, :2].min(b[:, :2])
    if kind == "giou":
        return shared / either - (hull.prod(1) - either) / hull.prod(1)
    offset = (b[:, :2] + b[:, 2:] - a[:, :2] - a[:, 2:]) / 2
    gamma = torch.sin(2 * torch.asin(offset.abs().amin(1) / (offset.square().sum(1) + 1e-10).sqrt())) - 2
    distance = 2 - (gamma[:, None] * (offset / hull) ** 2).exp().sum(1)
    sides, others = a[:, 2:] - a[:, :2], b[:, 2:] - b[:, :2]
    shape = ((1 - (-(sides - others).abs() / sides.max(others)).exp()) ** 4).sum(1)
    return shared / either - (distance + shape) / 2


def losses(outputs: tuple[Tensor, Tensor, Tensor], truth: list[tuple[Tensor, Tensor]], kind: str) -> dict[str, Tensor]:
    """`truth` has each image's boxes and classes."""
    scores, boxes, points = outputs
    assigned = [assign(scores[image], boxes[image], points, *own) for image, own in enumerate(truth)]
    labels, wanted, qualities = map(torch.stack, zip(*assigned, strict=True))
    own = F.one_hot(labels + 1, scores.shape[2] + 1)[..., 1:]
    aim = own * qualities[..., None]
    varifocal = (F.binary_cross_entropy(scores, aim, reduction="none") * (0.75 * scores**2 * (1 - own) + aim)).sum()
    positive, strides = labels >= 0, points[:, 2:]
    box = (qualities[positive] * (1 - agreement((boxes / strides)[positive], (wanted / strides)[positive], kind))).sum()
    divisor = qualities.sum().clamp(min=1)
    return {"class": varifocal / divisor, "box": 2.5 * box / divisor}
