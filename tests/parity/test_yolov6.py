"""yolov6-n and yolov6-s against the plain implementation, which is never re-parameterised."""

from types import SimpleNamespace

import plain_yolov6 as plain
import probe
import pytest
import torch
from torchvision.ops import batched_nms, clip_boxes_to_image


def seeded_weights(folder, model, pixels):
    """With running statistics that suit the images, and predictions that vary."""
    weights = probe.starting_weights(folder, model)
    for name, value in weights.items():
        if "_preds" in name and name.endswith("weight"):
            value.normal_(0, (1.5 if "cls" in name else 0.7) / value.shape[1] ** 0.5)
        if "reg_preds" in name and name.endswith("bias"):
            value.add_(3)
        # A ReLU that rounding flips changes every gradient below it by about a percent, so few are left near zero.
        if name.endswith("bias") and not name.startswith("detect"):
            value.add_(1.5 if "rbr_" in name else 3)
    plain.Network(weights, training=True, momentum=1)(pixels)
    for name, value in weights.items():
        value.requires_grad_("running_" not in name)
    return weights


@pytest.fixture(scope="module", params=[("yolov6-n", "siou"), ("yolov6-s", "giou")], ids=lambda case: case[0])
def oracle(request, tmp_path_factory):
    torch.manual_seed(0)
    (model, kind), folder = request.param, tmp_path_factory.mktemp("yolov6")
    pictures = [probe.draw_picture(352, 270, objects=40), probe.draw_picture(300, 288, objects=3)]
    pixels = probe.on_canvas([picture.pixels for picture in pictures], fill=114 / 255)
    truth = [(picture.boxes, picture.classes) for picture in pictures]
    weights = seeded_weights(folder, model, pixels)
    with torch.no_grad():
        scores, boxes, points = plain.Network(weights, training=False)(pixels)
    probe.write_inputs(folder, weights, pictures, predicted_scores=scores, predicted_boxes=boxes)

    losses = plain.losses(plain.Network(weights, training=True, momentum=1)(pixels), truth, kind)
    return SimpleNamespace(
        model=model,
        folder=folder,
        pictures=pictures,
        scores=scores,
        boxes=boxes,
        losses=losses,
        assigned=[plain.assign(scores[image], boxes[image], points, *own) for image, own in enumerate(truth)],
        gradients=probe.gradients_of(losses, weights),
        statistics={name: value for name, value in weights.items() if "running_" in name},
    )


@pytest.fixture(params=probe.KERNELS)
def ours(request, oracle):
    return probe.run_probe(oracle.folder, oracle.model, request.param)


def test_assignment(ours, oracle):
    for image, (labels, boxes, qualities) in enumerate(oracle.assigned):
        assert ours["assigned_labels"][image].tolist() == labels.tolist()
        assert ours["assigned_boxes"][image, labels >= 0].equal(boxes[labels >= 0])
        torch.testing.assert_close(ours["assigned_qualities"][image], qualities, rtol=1e-4, atol=1e-7)


def test_losses(ours, oracle):
    probe.assert_same_losses(ours, oracle.losses)


def test_gradients_and_running_statistics(ours, oracle):
    probe.assert_same_tensors(ours, oracle.gradients, "gradient", 1e-2)
    probe.assert_same_tensors(ours, oracle.statistics, "statistic", 1e-3)


def test_the_reparameterised_network_gives_the_trained_ones_detections(ours, oracle):
    for image, picture in enumerate(oracle.pictures):
        cells, classes = (oracle.scores[image] > 0.03).nonzero().T
        boxes, scores = oracle.boxes[image, cells], oracle.scores[image, cells, classes]
        kept = batched_nms(boxes, scores, classes, 0.65)[:300]
        probe.match_detections(
            ours, image, clip_boxes_to_image(boxes[kept], picture.pixels.shape[1:]), scores[kept], classes[kept]
        )
