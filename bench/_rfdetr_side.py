"""rfdetr's side of detr_speed.py.

It takes `write MODEL IMAGE FILE`, `predict MODEL FILE MANNER IMAGE...`, or the arguments of _peer_step.py.
"""

import logging
import sys
import time
from pathlib import Path

import _test_helpers  # noqa: F401
import rfdetr_models
import torch
from _harness import COLOURS, THREADS
from _peer_step import Batch, Losses, Settings, serve
from torchvision.io import decode_image
from torchvision.ops import box_convert


def write(model: str, image: str, file: str) -> None:
    """Seeded weights, under which about eight detections in the image pass a threshold of 0.5."""
    config, network, _ = rfdetr_models.build(model, len(COLOURS))
    rfdetr_models.add_noise(network)
    with torch.no_grad():
        logits = network.eval()((decode_image(image)[None] / 255 - rfdetr_models.MEAN) / rfdetr_models.DEVIATION)[
            "pred_logits"
        ]
        network.class_embed.bias[:-1] -= logits[..., :-1].flatten().topk(9)[0][-1]
    torch.save(rfdetr_models.checkpoint(config, network, list(COLOURS)), file)
    print("{}")


def predict(model: str, file: str, manner: str, *images: str) -> None:
    package = rfdetr_models.predictor(model, file, len(COLOURS))
    if manner == "best":
        package.inference()
    ends = []
    for image in images:
        package.predict(image)
        ends.append(time.perf_counter())
    warm = 3
    print((ends[-1] - ends[warm]) / (len(images) - 1 - warm))


def train(settings: Settings) -> None:
    _, network, criterion = rfdetr_models.build(Path(settings.weights).stem, len(COLOURS))
    network.load_state_dict(torch.load(settings.weights, mmap=True)["model"])
    network, criterion, mean, deviation = (
        one.to(settings.device) for one in (network, criterion, rfdetr_models.MEAN, rfdetr_models.DEVIATION)
    )

    def losses(batch: Batch) -> Losses:
        images = (torch.stack(batch[0]) - mean) / deviation
        sides = images.new_tensor([images.shape[3], images.shape[2]] * 2)
        targets = [
            {"labels": one["labels"] - 1, "boxes": box_convert(one["boxes"] / sides, "xyxy", "cxcywh")}
            | ({"masks": one["masks"].bool()} if "seg" in Path(settings.weights).stem else {})
            for one in batch[1]
        ]
        terms = criterion(network(images, targets), targets)
        return {name: weight * terms[name] for name, weight in criterion.weight_dict.items() if name in terms}

    serve(settings, network.train(), losses, {"weight_decay": 1e-4, "fused": True}, torch.optim.AdamW)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    if sys.argv[1] == "write":
        write(*sys.argv[2:])
    elif sys.argv[1] == "predict":
        predict(*sys.argv[2:])
    else:
        train(Settings.given())
