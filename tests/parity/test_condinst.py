"""condinst-r50 against the plain implementation."""

from types import SimpleNamespace

import plain_condinst as plain
import probe
import pytest
import torch
from torchvision.ops import clip_boxes_to_image


@pytest.fixture(scope="module")
def oracle(condinst):
    weights, levels, statistics = condinst.weights, condinst.levels, {}
    outputs, points = plain.box_head(weights, levels), plain.points_of(levels)
    targets = [plain.targets(picture, points) for picture in condinst.pictures]
    losses = plain.losses(outputs, plain.mask_features(weights, levels, statistics), points, targets, condinst.masks)
    with torch.no_grad():
        features = plain.mask_features(weights, levels, None)
        detections = [plain.detect(outputs, features, points, image) for image in range(len(targets))]
    gradients = probe.gradients_of(losses, weights)
    return SimpleNamespace(
        targets=targets, losses=losses, gradients=gradients, statistics=statistics, detections=detections
    )


@pytest.fixture(params=probe.KERNELS)
def ours(request, condinst):
    return probe.run_probe(condinst.folder, condinst.model, request.param)


def test_targets_and_losses(ours, oracle):
    for image, (labels, _, _) in enumerate(oracle.targets):
        assert ours[f"labels.{image}"].tolist() == labels.tolist()
    probe.assert_same_losses(ours, oracle.losses)


def test_gradients_and_running_statistics(ours, oracle):
    probe.assert_same_tensors(ours, oracle.gradients, "gradient", 1e-2)
    probe.assert_same_tensors(ours, oracle.statistics, "statistic", 1e-4)


def test_detections_and_masks(ours, oracle, condinst):
    for image, (boxes, scores, classes, maps) in enumerate(oracle.detections):
        height, width = condinst.pictures[image].pixels.shape[1:]
        rows = probe.match_detections(ours, image, clip_boxes_to_image(boxes, (height, width)), scores, classes)
        pasted = plain.upsampled(maps[None], 4)[0, :, :height, :width] > 0.5
        probe.assert_same_masks(ours, image, rows, maps, pasted, 0.9999)
