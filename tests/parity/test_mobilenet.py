"""MobileNetV4 beside timm's, on the published weights and on seeded ones."""

import subprocess

import probe
import pytest
import torch
from published import MOBILENET, published
from safetensors.torch import load_file, save_file


@pytest.fixture(scope="module", params=["published", "seeded"])
def case(request, tmp_path_factory):
    import timm

    folder = tmp_path_factory.mktemp("mobilenet")
    torch.manual_seed(0)
    model = timm.create_model("mobilenetv4_conv_small")
    file = folder / "seeded.safetensors"
    if request.param == "published":
        file = published(folder, MOBILENET, "--model", "live", "--teacher", "none")
        model.load_state_dict(load_file(file))
    else:
        save_file(model.state_dict(), file)
    pixels = (255 * torch.stack([probe.draw_picture(224, 160).pixels for _ in range(3)])).round()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    # In doubles, so that the differences are Lanner's own rounding.
    model.double()

    def maps_of(training):
        model.train(training)
        maps = [model.bn1(model.conv_stem(((pixels / 255 - mean) / deviation).double()))]
        for stage in model.blocks[:4]:
            maps.append(stage(maps[-1]))
        return {str(index): one for index, one in enumerate(maps[1:])}

    predicted, trained = maps_of(False), maps_of(True)
    weights = {f"weights.{name}": torch.randn_like(one).float() for name, one in trained.items()}
    sum((one * weights[f"weights.{name}"]).sum() for name, one in trained.items()).backward()
    inputs = {"pixels": pixels.permute(0, 2, 3, 1).contiguous(), "extents": torch.tensor([[224.0, 160]] * 3)}
    save_file(inputs | {name: one.contiguous() for name, one in weights.items()}, folder / "inputs")
    return folder, file, model, predicted, trained


@pytest.mark.parametrize("kernels", probe.KERNELS)
def test_maps_and_gradients(case, kernels):
    folder, file, model, predicted, trained = case
    subprocess.run([probe.PROBE, "mobilenet", kernels, file, folder / "inputs", folder / "outputs"], check=True)
    ours = load_file(folder / "outputs")
    probe.assert_same_tensors(ours, predicted, "predicted", 2e-5)
    probe.assert_same_tensors(ours, trained, "trained", 2e-4)
    # One ReLU that rounding flips changes the gradients before it by up to a percent.
    theirs = {f"backbone.{name}": one.grad for name, one in model.named_parameters() if one.grad is not None}
    probe.assert_same_tensors(ours, theirs, "gradient", 3e-2)
