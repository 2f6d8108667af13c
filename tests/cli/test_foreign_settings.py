"""Another trainer's file that shows other settings than Lanner assumes, or has a tensor that no model reads."""

import foreign_files
import pytest
import torch
from blobs import write_blobs
from torchvision.models.detection.anchor_utils import AnchorGenerator

# For stride 4 and size 32, with the far corner inside the box.
BENCHMARK_ANCHORS = torch.tensor([[-22.0, -10, 25, 13], [-14, -14, 17, 17], [-10, -22, 13, 25]])


@pytest.fixture(scope="module")
def model():
    return foreign_files.torchvision_model()


@pytest.fixture
def predict_with(lanner, tmp_path):
    """Saves a state dict or a module, and gives the error of `lanner predict` on it, if any."""
    write_blobs(tmp_path / "data")

    def predict(saved):
        torch.save(saved, tmp_path / "model.pth")
        words = ("model.pth", "data/val/images/0.jpg", "--out", "found", "--size", 32, "--json")
        result = lanner("predict", *words, expect=None)
        assert result.code in (0, 1), result.stderr
        return result.diagnostic("weights-mismatch")["message"] if result.code else ""

    return predict


def test_detectron2s_anchors_and_pixels(model, predict_with):
    usual = foreign_files.detectron2_weights(model.state_dict())
    assert predict_with(usual) == ""
    assert "other anchors" in predict_with(foreign_files.detectron2_weights(model.state_dict(), first_size=16))
    error = predict_with(usual | {"pixel_std": torch.tensor([57.375, 57.12, 58.395]).view(3, 1, 1)})
    assert (
        "other pixel normalisation than detectron2's default: its pixel_std is 57.375 57.12 58.395, not 1 1 1" in error
    )


def test_maskrcnn_benchmarks_anchors(model, predict_with):
    weights = foreign_files.renamed(model.state_dict(), foreign_files.BENCHMARK_NAMES)
    assert predict_with(weights | {"rpn.anchor_generator.cell_anchors.0": BENCHMARK_ANCHORS}) == ""
    assert "other anchors" in predict_with(weights | {"rpn.anchor_generator.cell_anchors.0": BENCHMARK_ANCHORS + 2})


@pytest.mark.parametrize(
    ("owner", "name", "value", "subject"),
    [
        ("transform", "image_mean", [0.5, 0.5, 0.5], "pixel normalisation"),
        (
            "rpn",
            "anchor_generator",
            AnchorGenerator(((8,), (16,), (32,), (64,), (128,)), ((0.5, 1, 2),) * 5),
            "anchors",
        ),
        ("backbone.body.layer4.0.conv2", "stride", (1, 1), "strides"),
    ],
)
def test_a_pickled_modules_attributes(model, predict_with, monkeypatch, owner, name, value, subject):
    monkeypatch.setattr(model.get_submodule(owner), name, value)
    assert f"other {subject} than torchvision's" in predict_with(model)


def test_a_pickled_module_with_the_usual_settings_is_used(model, predict_with):
    assert predict_with(model) == ""


def test_a_tensor_is_dropped_only_if_it_is_a_known_spare(model, predict_with):
    assert predict_with(model.state_dict() | {"backbone.body.bn1.num_batches_tracked": torch.tensor(9)}) == ""
    for name in "backbone.body.conv1.bias", "roi_heads.box_head.gamma":
        assert f"also has {name}" in predict_with(model.state_dict() | {name: torch.ones(64)})


def test_training_from_other_anchors_is_warned_of(model, lanner, tmp_path):
    torch.save(foreign_files.detectron2_weights(model.state_dict(), first_size=16), tmp_path / "model.pth")
    words = ("--weights", "model.pth", "--size", 32, "--batch", 1, "--eval-every", 0, "--json")
    warning = lanner("plan", write_blobs(tmp_path / "data"), *words).diagnostic("unusual-weights")
    assert (warning["severity"], "other anchors" in warning["message"]) == ("warning", True)
