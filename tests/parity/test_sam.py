"""SAM 2.1 tiny beside the transformers library's, on the published weights and on seeded ones."""

import subprocess

import probe
import pytest
import torch
from published import published_sam
from safetensors.torch import load_file, save_file
from transformers_sam import sam_at

OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = range(4)


def candidates(model, embeddings, prompt):
    """All four masks and their qualities. The library moves each place by half a pixel."""
    clicks, corners = prompt[prompt[:, 2] <= INSIDE], prompt[prompt[:, 2] > INSIDE]
    given = {"input_boxes": corners[:, :2].reshape(1, 1, 4) - 0.5} if len(corners) else {}
    if len(clicks):
        given |= {"input_points": clicks[None, None, :, :2] - 0.5, "input_labels": clicks[None, None, :, 2].int()}
    one, three = (model(image_embeddings=embeddings, multimask_output=many, **given) for many in (False, True))
    return [torch.cat([one[key], three[key]], 2)[0, 0] for key in ("pred_masks", "iou_scores")]


@pytest.fixture(scope="module", params=[("published", 512), ("seeded", 256)], ids=lambda param: param[0])
def case(request, tmp_path_factory):
    weights, side = request.param
    folder = tmp_path_factory.mktemp("sam")
    torch.manual_seed(0)
    file = published_sam(folder) if weights == "published" else folder / "seeded.safetensors"
    model = sam_at(side, file if weights == "published" else None)
    if weights == "seeded":
        state = {name: value + 0.02 * torch.randn_like(value) for name, value in model.state_dict().items()}
        frequencies = torch.randn(2, 128)
        state |= {name: frequencies.clone() for name in state if name.endswith("positional_embedding")}
        model.load_state_dict(state)
        save_file(state, file)
    picture = probe.draw_picture(side, side, objects=3)
    pixels = (255 * picture.pixels).round()
    x1, y1, x2, y2 = picture.boxes[0].tolist()
    box, click = [[x1, y1, TOP_LEFT], [x2, y2, BOTTOM_RIGHT]], [[(x1 + x2) / 2, (y1 + y2) / 2, INSIDE]]
    prompts = [torch.tensor(points) for points in (box, click, [*click, [x2, y2, OUTSIDE], *box])]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        embeddings = model.get_image_embeddings(((pixels / 255 - mean) / deviation)[None])
        theirs = dict(zip(("fine", "middle", "coarse"), embeddings, strict=True))
        for index, prompt in enumerate(prompts):
            theirs[f"logits.{index}"], theirs[f"qualities.{index}"] = candidates(model, embeddings, prompt)
    inputs = {f"prompt.{index}": prompt / torch.tensor([side, side, 1]) for index, prompt in enumerate(prompts)}
    save_file(inputs | {"pixels": pixels.permute(1, 2, 0).contiguous()}, folder / "inputs")
    return folder, file, theirs


@pytest.mark.parametrize("kernels", probe.KERNELS)
def test_features_masks_and_qualities(case, kernels):
    folder, file, theirs = case
    program = probe.PROBE.with_name("sam_probe")
    subprocess.run([program, kernels, file, folder / "inputs", folder / "outputs"], check=True)
    ours = load_file(folder / "outputs")
    errors = {name: ((ours[name] - value).norm() / value.norm()).item() for name, value in theirs.items()}
    print(errors)
    assert all(error < 1e-4 for error in errors.values()), errors
