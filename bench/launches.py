"""The operators that a step launches on a device, beside torchvision's: batch 8, bf16, SGD.

Lanner's are counted on the simulated device. torchvision's are the calls that reach PyTorch's dispatcher on the
CPU and are no views, with its labels already on the device. A GPU runs a few kernels for some operators on both sides.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from _harness import CHECKOUT, LANNER, run, write_dataset
from _peer_step import read_images
from _torchvision_step import model_of
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.ops import boxes

BATCH = 8
MODELS = (
    "faster-rcnn-r50",
    "mask-rcnn-r50",
    "solov2-r50",
    "condinst-r50",
    "yolov6-n",
    "quick-seg",
    "live-seg",
    "rf-detr-nano",
    "rf-detr-seg-nano",
)
WAITS = ("_local_scalar_dense", "nonzero", "nms")


class Counter(TorchDispatchMode):
    launches = waits = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__name__.partition(".")[0]
        is_free = (
            func.is_view
            or "empty" in name
            or name in ("_unsafe_view", "_local_scalar_dense", "lift_fresh")
            or func.namespace == "profiler"
        )
        self.launches += not is_free
        self.waits += name in WAITS
        return func(*args, **(kwargs or {}))


def torchvision_counts(data: Path, with_masks: bool) -> str:
    torch.manual_seed(0)
    model = model_of(with_masks, 4)
    for name, value in model.state_dict().items():
        if name.endswith("bn3.weight"):
            value.mul_(0.1)  # or its activations overflow, and it has no proposals
    # As on a GPU, where one call suppresses all of an image's levels.
    boxes._batched_nms_vanilla = boxes._batched_nms_coordinate_trick
    model.transform.resize = lambda image, target: (image, target)
    model.roi_heads.fg_bg_sampler.batch_size_per_image = 16  # which changes no count, and spares minutes
    optimizer = torch.optim.SGD([value for value in model.parameters() if value.requires_grad], 0, 0.9, foreach=True)
    images, targets = read_images(str(data))
    targets = [{key: value for key, value in one.items() if with_masks or key != "masks"} for one in targets]
    for _ in range(2):  # the first makes the optimiser's state
        with Counter() as counter:
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16):
                loss = sum(model(images, targets).values())
            loss.backward()
            optimizer.step()
    return f"{counter.launches:,} | {counter.waits}"


def main() -> None:
    subprocess.run(
        [CHECKOUT / "toolchain" / "run", "build", "ninja", "-C", CHECKOUT / "build", "count_launches"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    print("| Model | Launches | Waits |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        data = write_dataset(Path(scratch), [(64, 64, 8)] * BATCH, outlines=True)
        for model, batch in (*((name, BATCH) for name in MODELS), ("yolov6-n", 8 * BATCH)):
            launches, waits = run(LANNER.with_name("count_launches"), data, model, batch)[0]
            print(f"| `{model}`{f', batch {batch}' if batch != BATCH else ''} | {launches:,} | {waits} |", flush=True)
        for name in "Faster", "Mask":
            print(f"| torchvision's {name} R-CNN | {torchvision_counts(data, name == 'Mask')} |", flush=True)


if __name__ == "__main__":
    main()
