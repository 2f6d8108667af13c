"""Files that PyTorch wrote, used directly and as a start for training."""

import re
from types import SimpleNamespace
from unittest import mock

import probe
import pytest
import torch
import torchvision
import upstream
from foreign_files import as_module
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN, MaskRCNN, transform
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from upstream import lanner

SIZE = ("--size", "320x500")


def under_old_names(weights):
    def old(name):
        name = re.sub(r"(_blocks\.\d|rpn\.head\.conv)(\.0)+", r"\1", name)
        return re.sub(r"mask_head\.(\d)\.0", lambda found: f"mask_head.mask_fcn{int(found[1]) + 1}", name)

    return {old(name): value for name, value in weights.items()}


def paste_unrounded(maps, boxes, shape):
    """torchvision rounds each box outwards first, which moves the many edges of a random mask."""
    xs, ys = (
        (torch.arange(shape[1 - axis]) + 0.5 - boxes[:, [axis]]) / (boxes[:, [axis + 2]] - boxes[:, [axis]]) * 2 - 1
        for axis in (0, 1)
    )
    grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[:, :, None]), -1)
    pasted = torch.nn.functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
    return pasted * (grid.abs() <= 1).all(-1)[:, None]


@pytest.fixture(scope="module", params=[FasterRCNN, MaskRCNN])
def case(request, tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("checkpoints")
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    model = upstream.make_lifelike(request.param(backbone, 91, min_size=320, max_size=500))
    theirs = {}
    for image in upstream.sample_images(folder):
        with torch.no_grad(), mock.patch.object(transform, "paste_masks_in_image", paste_unrounded):
            found = model([upstream.pixels_of(image) / 255])[0]
        masks = found["masks"][:, 0] > 0.5 if "masks" in found else None
        theirs[image] = found["boxes"], found["scores"], found["labels"], masks
    torch.save(model.state_dict(), folder / "zip.pth")
    return SimpleNamespace(folder=folder, model=model, weights=model.state_dict(), theirs=theirs)


def write_dataset(folder, image, names):
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True)
        (folder / split / "images/a.png").write_bytes(image.read_bytes())
        (folder / split / "labels/a.txt").write_text(
            "".join(f"{i} .2 .2 .7 .2 .5 .{8 - i}\n" for i in range(len(names)))
        )
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {names}\n")
    return folder


def test_the_zip_form_gives_torchvisions_detections(case):
    note = upstream.assert_same_detections(case.folder / "zip.pth", case.theirs, *SIZE, least_mask_iou=0.98)
    assert 'from torchvision, and runs at size 320x500, with 90 classes from "person" to "toothbrush"' in note


def test_so_does_a_legacy_checkpoint_under_the_old_names(case):
    weights = {f"module.{name}": value for name, value in under_old_names(case.weights).items()}
    torch.save({"epoch": 3, "model": weights}, case.folder / "old.pth", _use_new_zipfile_serialization=False)
    note = upstream.assert_same_detections(case.folder / "old.pth", case.theirs, *SIZE, least_mask_iou=0.98)
    assert "old names" in note


def test_fine_tuning_keeps_the_rows_of_known_classes(case, tmp_path):
    data = write_dataset(tmp_path / "data", min(case.theirs), ["widget", "Dog"])
    options = ("--model", "mask-rcnn-r50", "--size", 96, "--batch", 1, "--steps", 1, "--lr", 1e-12)
    report = lanner("train", data, "--out", tmp_path / "run", "--weights", case.folder / "zip.pth", *options)
    note = next(one["message"] for one in report["diagnostics"] if one["code"] == "new-class-layers")
    assert "keeps what it knows of Dog, and 1 other class starts afresh" in note
    assert ("no mask head" in note) == (not isinstance(case.model, MaskRCNN))
    assert report["recipe"]["optimizer"] == "sgd"
    trained = load_file(tmp_path / "run/last.safetensors")
    for name, theirs in case.weights.items():
        if len(theirs) in (91, 364):
            own, theirs = trained[name].view(3, -1), theirs.view(91, -1)
            torch.testing.assert_close(own[[0, 2]], theirs[[0, 18]])
            assert not torch.allclose(own[1], theirs[1])
        else:
            torch.testing.assert_close(trained[name], theirs)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda weights: weights.pop("rpn.head.cls_logits.bias"), "nothing for rpn.head.cls_logits.bias"),
        (lambda weights: weights.update({"rpn.head.cls_logits.bias": torch.zeros(15)}), "[15], where floats [3]"),
        (lambda weights: weights.update({"rpn.head.conv.1.0.weight": torch.zeros(1)}), "also has rpn.head.conv.1.0"),
        (lambda weights: weights.clear() or weights.update(head=torch.zeros(1)), "names such as head"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(case, tmp_path, change, named):
    weights = dict(case.weights)
    change(weights)
    torch.save(weights, tmp_path / "other.pth")
    error = lanner("predict", tmp_path / "other.pth", min(case.theirs), "--out", tmp_path, expect=1)["diagnostics"][-1]
    assert error["code"] == "weights-mismatch"
    assert named in error["message"]


def test_a_backbone_starts_a_run_but_cannot_predict(tmp_path):
    torch.manual_seed(0)
    image = upstream.sample_images(tmp_path)[0]
    torch.save({"state_dict": torchvision.models.resnet18().state_dict()}, tmp_path / "resnet.pth")
    data = write_dataset(tmp_path / "data", image, ["a"])
    assert lanner("plan", data, "--weights", tmp_path / "resnet.pth", "--size", 64)["recipe"]["optimizer"] == "adamw"
    refusal = lanner("predict", tmp_path / "resnet.pth", image, "--out", tmp_path, expect=1)
    assert refusal["diagnostics"][0]["code"] == "not-lanner-weights"


def test_a_pickled_yolov6_gives_its_average_and_its_class_names(tmp_path):
    torch.manual_seed(0)
    model, average = (as_module(probe.starting_weights(tmp_path, "yolov6-n")) for _ in range(2))
    average.names = ["cat", "café", "c", "d", "e"]
    torch.save({"model": model, "ema": average, "epoch": 9}, tmp_path / "best.pt")
    data = write_dataset(tmp_path / "data", upstream.sample_images(tmp_path)[0], average.names[::-1])
    options = ("--size", 64, "--batch", 2, "--steps", 1, "--lr", 1e-12)
    report = lanner("train", data, "--out", tmp_path / "run", "--weights", tmp_path / "best.pt", *options)
    assert report["recipe"]["model"] == "yolov6-n"
    trained = load_file(tmp_path / "run/last.safetensors")
    for name, value in average.named_parameters():
        if "running" not in name:
            torch.testing.assert_close(trained[name], value.detach().float().flip([0] if "cls_preds" in name else []))
