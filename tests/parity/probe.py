"""Seeded inputs, Lanner's side of a comparison, and the comparisons that every family shares."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file, save_file

PROBE = Path(__file__).resolve().parents[2] / "build" / "bin" / "model_probe"
CLASSES = 5
KERNELS = ["tuned", "reference"]


@dataclass
class Picture:
    pixels: torch.Tensor  # [3, height, width], in 0..1
    boxes: torch.Tensor
    classes: torch.Tensor
    masks: torch.Tensor


def draw_picture(width, height, objects=8):
    """Tinted shapes on noise, whose centroids are off their boxes' centres. The last one fills the image."""
    corners = torch.rand(objects, 2, 2).sort(dim=1).values * torch.tensor([width - 13, height - 13])
    boxes = (corners + torch.tensor([[0], [12]])).flatten(1)
    boxes = torch.cat([boxes, torch.tensor([[2.0, 1, width - 3, height - 1]])])
    x1, y1, x2, y2 = boxes.T[..., None, None]
    u = (torch.arange(width) + 0.5 - x1) / (x2 - x1)
    v = (torch.arange(height)[:, None] + 0.5 - y1) / (y2 - y1)
    masks = ((u - 0.5) ** 2 + (v - 0.5) ** 2 < 0.25) & (u + v < 1.3)
    pixels = torch.randint(0, 256, (height, width, 3))
    for mask in masks.flip(0):
        pixels[mask] = torch.randint(0, 200, (3,)) + torch.randint(0, 56, (int(mask.sum()), 3))
    return Picture(pixels.permute(2, 0, 1) / 255, boxes, torch.randint(0, CLASSES, (len(boxes),)), masks)


def on_canvas(images, fill=0.0):
    """[C, h, w] each -> [N, C, H, W], padded to multiples of 32."""
    height, width = (-(-max(image.shape[axis] for image in images) // 32) * 32 for axis in (1, 2))
    canvas = torch.full((len(images), images[0].shape[0], height, width), fill)
    for image, place in zip(images, canvas, strict=True):
        place[:, : image.shape[1], : image.shape[2]] = image
    return canvas


def padded(masks, canvas):
    return torch.nn.functional.pad(masks.float(), (0, canvas[1] - masks.shape[2], 0, canvas[0] - masks.shape[1]))


def starting_weights(folder, model):
    """Lanner's own, with every norm and bias moved off its neutral value."""
    subprocess.run([PROBE, model, str(CLASSES), folder / "start"], check=True)
    weights = load_file(folder / "start")
    for name, value in weights.items():
        if value.dim() == 1 and name.endswith(("weight", "running_var", "scale")):
            value.mul_(torch.empty_like(value).uniform_(0.7, 1.3))
        elif value.dim() == 1:
            value.add_(0.1 * torch.randn_like(value))
    return weights


def imagenet_pyramid(weights, pictures, **options):
    """torchvision's ResNet-50 and FPN. Its trained tensors take the place of those in `weights`."""
    backbone = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, trainable_layers=3, **options
    )
    prefix = "backbone."
    backbone.load_state_dict({name[len(prefix) :]: value for name, value in weights.items() if name.startswith(prefix)})
    for name, value in weights.items():
        value.requires_grad_(not name.startswith(prefix) and "running_" not in name)
    weights |= {prefix + name: value for name, value in backbone.named_parameters()}
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return list(backbone(on_canvas([normalise(picture.pixels) for picture in pictures])).values())


def gradients_of(losses, weights):
    trained = {name: value for name, value in weights.items() if value.requires_grad}
    return dict(zip(trained, torch.autograd.grad(sum(losses.values()), list(trained.values())), strict=True))


def write_inputs(folder, weights, pictures, **more):
    pixels = on_canvas([picture.pixels for picture in pictures])
    inputs = more | {
        "pixels": (pixels.permute(0, 2, 3, 1) * 255).round(),
        "extents": torch.tensor([picture.pixels.shape[:0:-1] for picture in pictures]),
    }
    for index, picture in enumerate(pictures):
        inputs |= {f"{field}.{index}": getattr(picture, field) for field in ("boxes", "classes", "masks")}
    for name, tensors in ("weights", weights), ("inputs", inputs):
        save_file({key: value.detach().float().contiguous() for key, value in tensors.items()}, folder / name)


@functools.cache
def run_probe(folder, model, kernels):
    files = [folder / name for name in ("weights", "inputs", kernels)]
    subprocess.run([PROBE, model, str(CLASSES), kernels, *files], check=True)
    return load_file(files[-1])


def assert_same_losses(ours, theirs):
    errors = {name: abs(ours[f"loss.{name}"].item() / loss.item() - 1) for name, loss in theirs.items()}
    print("losses", errors)
    assert all(error < 1e-4 for error in errors.values())


def assert_same_tensors(ours, theirs, kind, tolerance):
    """Each is judged against its own norm; one that is nearly zero, against a thousandth of the usual norm."""
    assert {name for name in ours if name.startswith(f"{kind}.")} == {f"{kind}.{name}" for name in theirs}
    least = torch.stack([value.norm() for value in theirs.values()]).median() / 1000
    errors = {
        name: ((ours[f"{kind}.{name}"] - value).norm() / value.norm().clamp(min=least)).item()
        for name, value in theirs.items()
    }
    worst = max(errors, key=errors.get)
    print(kind, worst, errors[worst])
    assert all(error < tolerance for error in errors.values())


def match_detections(ours, image, boxes, scores, classes, maps=None):
    """Our row for each of theirs. Two detections whose scores differ by rounding may change places.

    `maps` tell apart masks with the same box and nearly the same score.
    """
    count = int(ours["counts"][image])
    assert count == len(scores) > 20

    def places(boxes, scores, classes):
        return torch.cat([boxes, 1000 * scores[:, None], 1000 * classes[:, None]], 1).double()

    own = [ours[name][image, :count] for name in ("boxes", "scores", "classes")]
    distances = torch.cdist(places(boxes, scores, classes), places(*own), p=1)
    if maps is not None:
        distances += 1000 * torch.cdist(maps.mean(2), ours[f"maps.{image}"].mean(2), p=1)
    rows = distances.argmin(dim=1)
    assert sorted(rows.tolist()) == list(range(count))
    print("boxes", (own[0][rows] - boxes).abs().max().item(), "scores", (own[1][rows] - scores).abs().max().item())
    torch.testing.assert_close(own[0][rows], boxes, rtol=0, atol=0.01)
    torch.testing.assert_close(own[1][rows], scores, rtol=0, atol=1e-4)
    assert own[2][rows].tolist() == classes.tolist()
    return rows


def assert_same_masks(ours, image, rows, maps, pasted, least_iou):
    """`maps` are probabilities, and `pasted` the masks in the image's pixels. The probe pastes its first few."""
    torch.testing.assert_close(ours[f"maps.{image}"][rows], maps, rtol=0, atol=1e-3)
    own = ours[f"pasted.{image}"].bool()
    own, theirs = own[rows[rows < len(own)]], pasted[rows < len(own)]
    overlap = ((own & theirs).sum() / (own | theirs).sum()).item()
    print("maps", (ours[f"maps.{image}"][rows] - maps).abs().max().item(), "pasted IoU", overlap)
    assert overlap > least_iou
