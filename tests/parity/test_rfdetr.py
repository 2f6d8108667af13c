"""RF-DETR against the rfdetr package, on seeded weights that it wrote. `make peer-check` runs this."""

import json
import subprocess
from types import SimpleNamespace
from unittest import mock

import numpy as np
import probe
import pytest
import torch
import torchvision
import upstream
from PIL import Image
from pycocotools import mask as rle
from safetensors.torch import load_file, save_file

pytest.importorskip("rfdetr", reason="rfdetr is not installed; `make peer-check` installs it and runs these")

import rfdetr_models

NAMES = ["ant", "bee", "cat", "dog", "eel"]
GROUPS = 13
TERMS = {"class": "ce", "box": "bbox", "giou": "giou", "mask": "mask_ce", "dice": "mask_dice"}
CASES = [
    ("rf-detr-nano", (384, 384), "safetensors", "tuned"),
    ("rf-detr-nano", (832, 128), "pth", "reference"),  # wide enough for cells too near the border to have anchors
    ("rf-detr-small", (384, 320), "pth", "tuned"),
    ("rf-detr-seg-nano", (312, 312), "pth", "tuned"),
    ("rf-detr-seg-nano", (192, 144), "safetensors", "reference"),
    ("rf-detr-seg-small", (216, 264), "safetensors", "tuned"),
]


def own_name(theirs):
    return theirs.replace("backbone.0.encoder.encoder.", "backbone.").replace(
        "backbone.0.projector.stages.0", "projector"
    )


def spare_first(values, axis):
    return values.roll(1, axis)


def our_side(folder, config, network, layout, kernels, pictures):
    if layout == "pth":
        torch.save(rfdetr_models.checkpoint(config, network, NAMES), folder / "weights")
    else:
        save_file({name: value for name, value in network.state_dict().items() if value.numel()}, folder / "weights")
    inputs = {
        "pixels": torch.stack([(255 * one.pixels).round().permute(1, 2, 0) for one in pictures]),
        "extents": torch.tensor([one.pixels.shape[:0:-1] for one in pictures]),
    }
    for index, picture in enumerate(pictures):
        inputs |= {f"{field}.{index}": getattr(picture, field) for field in ("boxes", "classes", "masks")}
    save_file({name: value.float().contiguous() for name, value in inputs.items()}, folder / "inputs")
    subprocess.run(
        [probe.PROBE, "rfdetr", kernels, *(folder / name for name in ("weights", "inputs", "out"))], check=True
    )
    return load_file(folder / "out")


def with_our_ranking(cells):
    """Among thousands of ranks, rounding swaps a few. So they take ours, once those are seen to be in their order."""
    plain, done = torch.topk, []

    def topk(scores, count, dim):
        groups = len(scores) if scores.dim() == 3 else 1
        ours = cells[len(done) : len(done) + groups].reshape(*scores.shape[:-1], count)
        done.extend(range(groups))
        torch.testing.assert_close(scores.gather(-1, ours), plain(scores, count, dim)[0], rtol=0, atol=1e-4)
        return None, ours

    return mock.patch("torch.topk", topk)


def with_our_points(ours, order):
    """They draw for the matcher in each stage, and then two sets for each stage's loss."""
    draws = [(stage, False) for stage in order] + [(stage, last) for stage in order for last in (False, True)]

    def rand(sets, count, axes, device):
        stage, last = draws.pop(0)
        points = ours[f"points.{stage}"]
        return (points[-count:] if last else points[:count]).repeat(sets, 1, 1)

    return mock.patch("torch.rand", rand)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case[::2])))
def case(request, tmp_path_factory):
    model, size, layout, kernels = request.param
    torch.manual_seed(2)  # under which no two points are equally uncertain at the edge of the choice
    config, network, criterion = rfdetr_models.build(model, len(NAMES))
    rfdetr_models.add_noise(network)
    pictures = [probe.draw_picture(*size, objects=count) for count in (8, 2, 2)]
    pictures[1] = probe.Picture(pictures[1].pixels, torch.zeros(0, 4), torch.zeros(0).long(), pictures[1].masks[:0])
    ours = our_side(tmp_path_factory.mktemp(model), config, network, layout, kernels, pictures)
    images = (torch.stack([one.pixels for one in pictures]) - rfdetr_models.MEAN) / rfdetr_models.DEVIATION
    sides = torch.tensor(size * 2)
    targets = [
        {"labels": one.classes, "boxes": torchvision.ops.box_convert(one.boxes / sides, "xyxy", "cxcywh")}
        | ({"masks": one.masks} if "seg" in model else {})
        for one in pictures
    ]
    cells, detected_cells = (
        ours[name].long().view(len(pictures), GROUPS, -1).transpose(0, 1) for name in ("cells", "detected_cells")
    )
    with with_our_ranking(cells):
        outputs = network.train()(images, targets)
    stages = [outputs["enc_outputs"], *outputs["aux_outputs"], outputs]
    order = [len(stages) - 1, *range(1, len(stages) - 1), 0]
    with with_our_points(ours, order):
        matches = {stage: criterion.matcher(stages[stage], targets, group_detr=GROUPS) for stage in order}
    with with_our_points(ours, order):
        terms = criterion.train()(outputs, targets)
    terms = {name: weight * terms[name] for name, weight in criterion.weight_dict.items() if name in terms}
    sum(terms.values()).backward()
    with with_our_ranking(detected_cells), torch.no_grad():
        found = network.eval()(images)
    return SimpleNamespace(**locals())


def test_each_stages_outputs(case):
    for stage, theirs in enumerate(case.stages):
        for name, values in ("logits", spare_first(theirs["pred_logits"], 2)), ("boxes", theirs["pred_boxes"]):
            own = case.ours[f"{name}.{stage}"].view_as(values)
            print(name, (own - values).abs().max().item())
            torch.testing.assert_close(own, values, rtol=1e-4, atol=1e-4)


def test_matches(case):
    for stage, images in case.matches.items():
        for own, (queries, objects) in zip(
            case.ours[f"matches.{stage}"].long().chunk(len(images)), images, strict=True
        ):
            assert own.equal(torch.full_like(own, -1).scatter(0, queries, objects))


def test_every_loss_term(case):
    divisor = GROUPS * sum(len(one["labels"]) for one in case.targets)
    suffixes = ["_enc", *(f"_{layer}" for layer in range(len(case.stages) - 2)), ""]
    ours = {
        f"loss.loss_{theirs}{suffix}": case.ours[f"sum.{own}.{stage}"] / divisor
        for stage, suffix in enumerate(suffixes)
        for own, theirs in TERMS.items()
        if f"loss.{own}" in case.ours
    }
    assert len(ours) == len(case.terms)
    probe.assert_same_losses(ours, case.terms)


def test_every_gradient(case):
    # A key's bias shifts all of a query's scores alike, so its gradient is only rounding.
    noise = ("mask_token", "key.bias")
    theirs = {
        own_name(name): spare_first(value.grad, 0) if "class_embed" in name else value.grad
        for name, value in case.network.named_parameters()
        if not name.endswith(noise)
    }
    probe.assert_same_tensors({n: v for n, v in case.ours.items() if not n.endswith(noise)}, theirs, "gradient", 5e-3)


def test_detections(case):
    for image, logits in enumerate(case.found["pred_logits"]):
        scores, pairs = logits[:, :-1].sigmoid().flatten().topk(len(logits))
        queries = pairs // len(NAMES)
        boxes = torchvision.ops.box_convert(case.found["pred_boxes"][image, queries], "cxcywh", "xyxy").clamp(0, 1)
        masks = case.found["pred_masks"][image, queries] if "seg" in case.model else None
        rows = probe.match_detections(case.ours, image, boxes * case.sides, scores, pairs % len(NAMES))
        if masks is not None:
            pasted = torch.nn.functional.interpolate(masks[None], case.size[::-1], mode="bilinear")[0] > 0
            probe.assert_same_masks(case.ours, image, rows, masks.sigmoid(), pasted, 0.999)


@pytest.mark.parametrize(
    ("model", "side"), [("rf-detr-nano", 320), ("rf-detr-seg-nano", 192), ("rf-detr-seg-small", 192)]
)
def test_predict_finds_what_the_packages_does_in_its_checkpoint(tmp_path, model, side):
    torch.manual_seed(1)
    config, network, _ = rfdetr_models.build(model, len(NAMES), resolution=side)
    rfdetr_models.add_noise(network)
    torch.save(rfdetr_models.checkpoint(config, network, NAMES), tmp_path / "best.pth")
    photos = upstream.sample_images(tmp_path)
    for photo in photos:
        Image.open(photo).resize((side, side)).save(photo)
    as_theirs = "--threshold", 0, "--row-per-class", "--max-detections", 300
    report = upstream.lanner("predict", tmp_path / "best.pth", *photos, "--out", tmp_path / "found", *as_theirs)
    assert f"the {model} model from rfdetr, and runs at size {side}," in report["diagnostics"][0]["message"]
    found = json.loads((tmp_path / "found/predictions.json").read_text())
    package = rfdetr_models.predictor(model, tmp_path / "best.pth", len(NAMES), resolution=side)
    for photo in photos:
        theirs = package.predict(str(photo), threshold=0)
        theirs = theirs[theirs.class_id < len(NAMES)]
        own = [one for one in found if one["file"] == str(photo)]
        rows = np.array([[*one["bbox"], 100 * one["score"], one["class_id"]] for one in own])
        rows[:, 2:4] += rows[:, :2]
        gaps = np.abs(np.column_stack([theirs.xyxy, 100 * theirs.confidence, theirs.class_id])[:, None] - rows).max(2)
        assert len(gaps) >= 20
        assert (gaps.min(1) < 0.05).mean() >= 0.95
        twins = [own[row] for row in gaps.argmin(1)[gaps.min(1) < 0.05]]
        assert [one["class"] for one in twins] == list(theirs.data["class_name"][gaps.min(1) < 0.05])
        if theirs.mask is not None:
            masks = np.array([rle.decode(one["segmentation"]) for one in twins]).astype(bool)
            wanted = theirs.mask[gaps.min(1) < 0.05]
            assert (masks & wanted).sum() / (masks | wanted).sum() > 0.99
