"""solov2-r50 against the plain implementation."""

from types import SimpleNamespace

import plain_solov2 as plain
import probe
import pytest
import torch
from torchvision.ops import clip_boxes_to_image, masks_to_boxes


@pytest.fixture(scope="module")
def oracle(solov2):
    outputs = plain.heads(solov2.weights, solov2.levels)
    targets = [plain.targets(picture, solov2.canvas) for picture in solov2.pictures]
    losses = plain.losses(outputs, targets, solov2.masks)
    with torch.no_grad():
        detections = [plain.detect(outputs, image) for image in range(len(targets))]
    return SimpleNamespace(
        targets=targets, losses=losses, gradients=probe.gradients_of(losses, solov2.weights), detections=detections
    )


@pytest.fixture(params=probe.KERNELS)
def ours(request, solov2):
    return probe.run_probe(solov2.folder, solov2.model, request.param)


def test_targets_and_losses(ours, oracle):
    for image, (labels, _) in enumerate(oracle.targets):
        assert ours[f"labels.{image}"].tolist() == labels.tolist()
    probe.assert_same_losses(ours, oracle.losses)


def test_gradients(ours, oracle):
    probe.assert_same_tensors(ours, oracle.gradients, "gradient", 1e-2)


def test_matrix_nms_and_masks(ours, oracle, solov2):
    for image, (scores, classes, maps) in enumerate(oracle.detections):
        height, width = solov2.pictures[image].pixels.shape[1:]
        boxes = clip_boxes_to_image(4 * (masks_to_boxes(maps > 0.5) + torch.tensor([0, 0, 1, 1])), (height, width))
        rows = probe.match_detections(ours, image, boxes, scores, classes, maps)
        pasted = plain.resized(maps[None], solov2.canvas)[0, :, :height, :width] > 0.5
        probe.assert_same_masks(ours, image, rows, maps, pasted, 0.9999)
