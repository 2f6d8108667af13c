"""DINOv2-S beside the transformers library's, on the published weights and on seeded ones."""

import subprocess

import probe
import pytest
import torch
from published import published_dinov2
from safetensors.torch import load_file, save_file


@pytest.fixture(scope="module", params=["published", "seeded"])
def case(request, tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    folder = tmp_path_factory.mktemp("dinov2")
    torch.manual_seed(0)
    model = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).eval()
    file = folder / "seeded.safetensors"
    if request.param == "published":
        file = published_dinov2(folder)
        model.load_state_dict(load_file(file))
    else:
        save_file(
            {name: value.add_(0.02 * torch.randn_like(value)) for name, value in model.state_dict().items()}, file
        )
    pixels = (255 * torch.stack([probe.draw_picture(210, 154).pixels for _ in range(2)])).round()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    tokens = model((pixels / 255 - mean) / deviation).last_hidden_state
    weights = torch.randn_like(tokens)
    tokens.backward(weights)
    inputs = {"pixels": pixels.permute(0, 2, 3, 1).contiguous(), "extents": torch.tensor([[210.0, 154]] * 2)}
    save_file(inputs | {"weights": weights}, folder / "inputs")

    def ours(form):
        subprocess.run([probe.PROBE, "dinov2", form, file, folder / "inputs", folder / "outputs"], check=True)
        return load_file(folder / "outputs")

    return model, tokens.detach(), ours


@pytest.mark.parametrize(("form", "tolerance"), [("tuned", 2e-5), ("reference", 2e-5), ("int8", 0.2)])
def test_tokens(case, form, tolerance):
    _, tokens, ours = case
    error = ((ours(form)["tokens"] - tokens).norm() / tokens.norm()).item()
    print(form, error)
    assert error < tolerance


def test_gradients(case):
    model, _, ours = case
    # A key's bias shifts all of a query's scores alike, so its gradient is only rounding.
    noise = ("mask_token", "key.bias")
    theirs = {f"backbone.{name}": value.grad for name, value in model.named_parameters() if not name.endswith(noise)}
    own = {name: value for name, value in ours("trained").items() if not name.endswith(noise)}
    probe.assert_same_tensors(own, theirs, "gradient", 1e-3)
