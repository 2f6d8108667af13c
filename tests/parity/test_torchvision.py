"""faster-rcnn-r50 and mask-rcnn-r50 against torchvision, with the same weights, inputs and sampled examples."""

from types import SimpleNamespace

import probe
import pytest
import torch
import torchvision
from torchvision.models.detection import FasterRCNN, MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

# The coarsest stride does not divide the canvas. Lanner's mask loss is a mean for each image, and torchvision's one for
# the batch, so they are the same on one image.
CASES = {"faster-rcnn-r50": (FasterRCNN, [(608, 430), (500, 448)]), "mask-rcnn-r50": (MaskRCNN, [(590, 430)])}
LOSSES = {
    "objectness": "loss_objectness",
    "rpn_box": "loss_rpn_box_reg",
    "class": "loss_classifier",
    "box": "loss_box_reg",
    "mask": "loss_mask",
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


def seeded_model(kind):
    """Random weights that behave like trained ones: bounded activations, and scores and boxes that vary."""
    model = kind(resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3), 1 + probe.CLASSES)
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


@pytest.fixture(scope="module", params=CASES)
def oracle(request, tmp_path_factory):
    torch.manual_seed(0)
    kind, extents = CASES[request.param]
    model = seeded_model(kind)
    pictures = [probe.draw_picture(*extent) for extent in extents]
    folder = tmp_path_factory.mktemp("parity")
    probe.write_inputs(folder, model.state_dict(), pictures)

    images = [picture.pixels for picture in pictures]
    maps = []
    model.roi_heads.register_forward_hook(lambda _, __, output: maps.extend(one.get("masks") for one in output[0]))
    with torch.no_grad():
        detections = model.eval()(images)
    share_sampling(model)
    targets = [{"boxes": one.boxes, "labels": one.classes + 1, "masks": one.masks.byte()} for one in pictures]
    losses = model.train()(images, targets)
    return SimpleNamespace(
        model=request.param,
        folder=folder,
        detections=detections,
        maps=maps,
        losses={own: losses[theirs] for own, theirs in LOSSES.items() if theirs in losses},
        gradients=probe.gradients_of(losses, dict(model.named_parameters())),
    )


@pytest.fixture(params=probe.KERNELS)
def ours(request, oracle):
    return probe.run_probe(oracle.folder, oracle.model, request.param)


def test_losses(ours, oracle):
    probe.assert_same_losses(ours, oracle.losses)


def test_gradients(ours, oracle):
    probe.assert_same_tensors(ours, oracle.gradients, "gradient", 1e-3)


def test_detections_and_masks(ours, oracle):
    for image, theirs in enumerate(oracle.detections):
        rows = probe.match_detections(ours, image, theirs["boxes"], theirs["scores"], theirs["labels"] - 1)
        if "masks" in theirs:
            # torchvision rounds a box outwards to whole pixels before it pastes, and Lanner does not.
            probe.assert_same_masks(ours, image, rows, oracle.maps[image][:, 0], theirs["masks"][:, 0] > 0.5, 0.8)
