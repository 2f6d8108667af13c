"""faster-rcnn-r50 against torchvision, with the same weights, inputs and sampled examples."""

import subprocess
from pathlib import Path

import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

PROBE = Path(__file__).resolve().parents[2] / "build" / "bin" / "model_probe"
CLASSES = 5
EXTENTS = [(608, 430), (500, 448)]  # on a canvas of 608 x 448, which the coarsest stride does not divide
LOSSES = {
    "objectness": "loss_objectness",
    "rpn_box": "loss_rpn_box_reg",
    "class": "loss_classifier",
    "box": "loss_box_reg",
}


def scramble(x):
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


class KeyedSampler:
    """torchvision's quotas, filled by Lanner's random numbers in place of randperm."""

    def __init__(self, original, purpose, ids_of):
        self.total = original.batch_size_per_image
        self.positives = int(self.total * original.positive_fraction)
        self.purpose = purpose
        self.ids_of = ids_of

    def __call__(self, all_labels):
        masks = [], []
        for image, labels in enumerate(all_labels):
            key = scramble(scramble(0) ^ image)
            for letter in self.purpose.encode():
                key = scramble(key ^ letter)
            ids = self.ids_of(image, len(labels))
            tickets = [scramble(key ^ scramble(one % 2**64)) for one in ids]
            positives = sorted((labels >= 1).nonzero()[:, 0].tolist(), key=tickets.__getitem__)[: self.positives]
            negatives = sorted((labels == 0).nonzero()[:, 0].tolist(), key=tickets.__getitem__)
            negatives = negatives[: self.total - len(positives)]
            assert len(positives) + len(negatives) == self.total
            for mask_list, chosen in zip(masks, (positives, negatives), strict=True):
                mask_list.append(
                    torch.zeros_like(labels, dtype=torch.uint8).index_fill(0, torch.tensor(chosen).long(), 1)
                )
        return masks


def share_sampling(model):
    """Lanner keys an RoI's draw by the anchor that it came from, so each proposal is traced back to its anchor."""
    sources = []
    filter_proposals = model.rpn.filter_proposals

    def traced(decoded, objectness, shapes, per_level):
        boxes, scores = filter_proposals(decoded, objectness, shapes, per_level)
        for image, shape in enumerate(shapes):
            clipped = torchvision.ops.clip_boxes_to_image(decoded[image], shape)
            logits = objectness.detach().reshape(len(shapes), -1)[image].tolist()
            anchor_of = {}
            for anchor, box in enumerate(map(tuple, clipped.tolist())):
                if box not in anchor_of or logits[anchor] > logits[anchor_of[box]]:
                    anchor_of[box] = anchor
            sources.append([anchor_of[tuple(box)] for box in boxes[image].tolist()])
        return boxes, scores

    def roi_ids(image, count):
        return sources[image] + [-1 - i for i in range(count - len(sources[image]))]

    model.rpn.filter_proposals = traced
    model.rpn.fg_bg_sampler = KeyedSampler(model.rpn.fg_bg_sampler, "anchors", lambda _, count: range(count))
    model.roi_heads.fg_bg_sampler = KeyedSampler(model.roi_heads.fg_bg_sampler, "rois", roi_ids)


def seeded_model():
    """Random weights that behave like trained ones: bounded activations, and scores and boxes that vary."""
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3), 1 + CLASSES)
    model.transform.resize = lambda image, target: (image, target)
    for name, norm in model.named_modules():
        if isinstance(norm, torchvision.ops.FrozenBatchNorm2d):
            norm.weight.uniform_(0.7, 1.3).mul_(0.2 if name.endswith("bn3") else 1)
            norm.running_var.uniform_(0.7, 1.3)
            norm.bias.normal_(0, 0.1)
            norm.running_mean.normal_(0, 0.1)
    for layer in model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score:
        layer.weight.data *= 8
    for name, value in model.named_parameters():
        if name.endswith(".bias"):
            value.data.normal_(0, 0.02)
    return model


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    torch.manual_seed(0)
    model = seeded_model()
    inputs = {"pixels": torch.randint(0, 256, (2, 448, 608, 3)).float(), "extents": torch.tensor(EXTENTS).float()}
    images, targets = [], []
    for image, (width, height) in enumerate(EXTENTS):
        corners = torch.rand(8, 2, 2).sort(dim=1).values * torch.tensor([width - 9, height - 9]) + torch.tensor(
            [[0], [8]]
        )
        boxes = torch.cat([corners.flatten(1), torch.tensor([[2.0, 1, width - 3, height - 1]])])
        classes = torch.randint(0, CLASSES, (len(boxes),))
        for x1, y1, x2, y2 in boxes.long().flip(0):
            inputs["pixels"][image, y1:y2, x1:x2] = torch.randint(0, 200, (3,)) + torch.randint(
                0, 56, (y2 - y1, x2 - x1, 3)
            )
        inputs |= {f"boxes.{image}": boxes, f"classes.{image}": classes.float()}
        images.append(inputs["pixels"][image, :height, :width].permute(2, 0, 1) / 255)
        targets.append({"boxes": boxes, "labels": classes + 1})
    folder = tmp_path_factory.mktemp("parity")
    save_file(model.state_dict(), folder / "weights")
    save_file(inputs, folder / "inputs")

    with torch.no_grad():
        detections = model.eval()(images)
    share_sampling(model)
    losses = model.train()(images, targets)
    sum(losses.values()).backward()
    gradients = {name: value.grad for name, value in model.named_parameters() if value.requires_grad}
    return folder, detections, losses, gradients


@pytest.fixture(scope="module", params=["tuned", "reference"])
def ours(request, oracle):
    folder = oracle[0]
    files = [folder / name for name in ("weights", "inputs", request.param)]
    subprocess.run([PROBE, "faster-rcnn-r50", str(CLASSES), request.param, *files], check=True)
    return load_file(files[-1])


def test_losses(ours, oracle):
    errors = {own: abs(ours[f"loss.{own}"].item() / oracle[2][theirs].item() - 1) for own, theirs in LOSSES.items()}
    print(errors)
    assert max(errors.values()) < 1e-4


def test_gradients(ours, oracle):
    gradients = oracle[3]
    assert {name for name in ours if name.startswith("gradient.")} == {f"gradient.{name}" for name in gradients}
    errors = {
        name: ((ours[f"gradient.{name}"] - theirs).norm() / theirs.norm()).item() for name, theirs in gradients.items()
    }
    worst = max(errors, key=errors.get)
    print(worst, errors[worst])
    assert all(error < 1e-3 for error in errors.values())


def test_detections(ours, oracle):
    for image, theirs in enumerate(oracle[1]):
        count = int(ours["counts"][image])
        assert count == len(theirs["boxes"]) > 20
        # Two detections whose scores differ by rounding may change places.
        nearest = torch.cdist(theirs["boxes"].double(), ours["boxes"][image, :count].double()).argmin(dim=1)
        assert sorted(nearest.tolist()) == list(range(count))
        torch.testing.assert_close(ours["boxes"][image, nearest], theirs["boxes"], rtol=0, atol=0.01)
        torch.testing.assert_close(ours["scores"][image, nearest], theirs["scores"], rtol=0, atol=1e-4)
        assert (ours["classes"][image, nearest] + 1).tolist() == theirs["labels"].tolist()
