"""The live model's step in eager PyTorch, on timm's backbone, for live_speed.py: prints its median seconds.

It is spared the loader, the assignment of cells and the box losses, so it does a little less than Lanner does.
"""

import statistics
import sys
import time

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

WIDTH, CLASSES, BATCH, SIDE, TRIALS = 64, 3, 8, 256, 24


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, relu: bool = True) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True) if relu else nn.Identity())


def doubled(small: Tensor) -> Tensor:
    return functional.interpolate(small, scale_factor=2.0)


class Live(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model("mobilenetv4_conv_small")
        first, *later = (whole.get_submodule(f"blocks.{index}") for index in range(4))
        self.stem = nn.Sequential(whole.get_submodule("conv_stem"), whole.get_submodule("bn1"), first)
        self.stages = nn.ModuleList(later)
        widths = WIDTH // 2, WIDTH, WIDTH
        self.laterals = nn.ModuleList(
            unit(own, out, 1, relu=False) for own, out in zip((64, 96, 128), widths, strict=True)
        )
        self.downs = nn.ModuleList(unit(WIDTH, WIDTH, stride=2) for _ in range(2))
        self.mixes = nn.ModuleList([*(unit(WIDTH, WIDTH) for _ in range(5)), unit(WIDTH // 2, WIDTH // 2)])
        self.up = nn.ConvTranspose2d(WIDTH, WIDTH // 2, 2, 2)
        self.levels = nn.ModuleList(nn.Sequential(unit(own, own), nn.Conv2d(own, 4 + CLASSES, 1)) for own in widths)
        hidden = [
            layer for own in (WIDTH // 2 * 49, 128) for layer in (nn.Linear(own, 128), nn.LayerNorm(128), nn.ReLU())
        ]
        self.refiner = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, 5))
        self.pupil = nn.Conv2d(96 + 128 + WIDTH, 384, 1)

    def forward(self, pixels: Tensor, boxes: list[Tensor], features: Tensor) -> Tensor:
        mixes = iter(self.mixes)

        def mixed(values: Tensor) -> Tensor:
            return values.add(next(mixes)(values))

        maps = [self.stem(pixels)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        at_8, at_16, at_32 = (lateral(own) for lateral, own in zip(self.laterals, maps[1:], strict=True))
        at_16 = mixed(at_16)
        at_32 = mixed(self.downs[0](at_16) + at_32)
        at_32 = mixed(at_32 + doubled(mixed(self.downs[1](at_32))))
        at_16 = mixed(at_16 + doubled(at_32))
        at_8 = mixed(at_8 + self.up(at_16))
        cells = torch.cat(
            [level(own).flatten(2) for level, own in zip(self.levels, (at_8, at_16, at_32), strict=True)], 2
        )
        refined: Tensor = self.refiner(roi_align(at_8, boxes, 7, 1 / 8, 2))
        guesses = self.pupil(torch.cat([maps[2], doubled(maps[3]), at_16], 1))
        teaching = 1 - functional.cosine_similarity(guesses, features).mean()
        return (cells.sigmoid().square() * functional.softplus(cells)).mean() + refined.square().mean() + teaching


def median_seconds(layout: torch.memory_format) -> float:
    model = Live().to(memory_format=layout)  # type: ignore[call-overload]
    hidden = {
        own: own.data.as_strided((len(own), own[0].numel()), (own[0].numel(), 1))
        for name, own in model.named_parameters()
        if own.dim() > 1 and min(own.shape[:2]) >= 16 and not name.startswith("pupil")
    }
    muon = torch.optim.Muon(hidden.values(), lr=1e-3)
    adamw = torch.optim.AdamW([own for own in model.parameters() if own not in hidden], fused=True)
    pixels = torch.randn(BATCH, 3, SIDE, SIDE).contiguous(memory_format=layout)
    features = torch.randn(BATCH, 384, SIDE // 16, SIDE // 16).contiguous(memory_format=layout)
    boxes = list((torch.rand(BATCH, TRIALS, 2, 2) * SIDE / 2).cumsum(2).flatten(2))
    times = []
    for _ in range(15):
        start = time.perf_counter()
        model.zero_grad()
        model(pixels, boxes, features).backward()
        for own, matrix in hidden.items():
            matrix.grad = own.grad.as_strided(matrix.shape, matrix.stride())
        muon.step()  # type: ignore[no-untyped-call]
        adamw.step()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[1]))
    torch.set_flush_denormal(True)
    print(min(median_seconds(layout) for layout in (torch.channels_last, torch.contiguous_format)))
