"""`lanner predict` for each further image, decoding included, beside torchvision with the same weights."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from _harness import LANNER, THREADS, run, starting_weights, timed, write_dataset
from _table import Row, faster, print_table


def torchvision(weights: str, *images: str) -> None:
    import torch
    from safetensors.torch import load_file
    from torchvision.io import decode_image
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    torch.set_num_threads(THREADS)
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 4).eval()
    model.load_state_dict(load_file(weights))
    ends = []
    with torch.inference_mode():
        for image in images:
            model([decode_image(image) / 255])
            ends.append(time.perf_counter())
    print((ends[-1] - ends[0]) / (len(images) - 1))


def rows() -> Iterator[Row]:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = write_dataset(folder / "data", [(640, 480, 8)] * 5)
        weights = starting_weights("faster-rcnn-r50", data, folder)
        images = sorted((data / "val" / "images").iterdir())
        options = ("--size", "800x1333", "--out", folder / "found", "--no-pictures", "--device", "cpu", "--json")
        for _ in range(3):
            one, five = (timed(LANNER, "predict", weights, *images[:count], *options) for count in (1, 5))
            ours.append((five - one) / 4)
            theirs.append(run(sys.executable, __file__, weights, *images[:3])[0])
    yield faster("`predict`, `faster-rcnn-r50`, an image", "torchvision", ours, theirs, "2")


if __name__ == "__main__":
    torchvision(*sys.argv[1:]) if sys.argv[1:] else print_table(rows())
