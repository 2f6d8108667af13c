"""`make gpu-check`: everything that needs a real GPU, in a few minutes. With --device cpu, it tries itself out."""

import argparse
import math
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import training_step
from _harness import LANNER, run, write_dataset
from _table import print_table

FAMILIES = (
    "faster-rcnn-lite",
    "mask-rcnn-lite",
    "solov2-lite",
    "condinst-lite",
    "yolov6-n",
    "quick-seg",
    "rf-detr-seg-nano",
)


class Checks:
    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device = folder, device
        self.on_gpu = device != "cpu"
        self.data = write_dataset(
            folder / "small", [(160, 128, 2)] * 32 if self.on_gpu else [(64, 64, 2)] * 2, outlines=True
        )
        self.failures = 0

    def check(self, title: str, work: Callable[[], str]) -> None:
        try:
            print(f"ok    {title}: {work()}", flush=True)
        except (AssertionError, SystemExit) as error:
            self.failures += 1
            print(f"FAIL  {title}: {error}", flush=True)

    def train(self, data: Path, *options: object) -> Any:
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        return run(
            LANNER,
            "train",
            data,
            "--out",
            self.folder / "run",
            "--weights",
            "none",
            "--device",
            self.device,
            *options,
            "--json",
        )[0]

    def first_loss(self, *options: object) -> float:
        """Of a step that is also evaluated."""
        report = self.train(self.data, "--size", 160 if self.on_gpu else 64, "--batch", 2, "--steps", 1, *options)
        assert report["metrics"], "it was not evaluated"
        assert not report["recoveries"], report["recoveries"]
        header, row = (self.folder / "run" / "metrics.csv").read_text().splitlines()[:2]
        return float(row.split(",")[header.split(",").index("loss")])

    def agrees(self, model: str, ways: dict[str, tuple[str, ...]]) -> str:
        wanted = self.first_loss("--model", model, "--device", "cpu")
        losses = {name: self.first_loss("--model", model, *options) for name, options in ways.items()}
        text = f"loss {wanted:.4f} on the CPU; " + ", ".join(f"{loss:.4f} in {name}" for name, loss in losses.items())
        assert all(math.isclose(loss, wanted, rel_tol=0.05) for loss in losses.values()), text
        return text

    def learns(self, model: str) -> str:
        report = self.train(
            self.data, "--model", model, "--batch", 8, "--steps", 300 if self.on_gpu else 2, "--augment", "flip"
        )
        ap50 = report["metrics"]["bbox"]["AP50"]
        assert ap50 > 0.3 or not self.on_gpu, f"AP50 is only {ap50:.3f}"
        return f"AP50 {ap50:.3f} in {report['plan']['precision']}, {report['step_seconds']:.3f} s a step"

    def keeps_its_budget(self) -> str:
        data = write_dataset(self.folder / "large", [(1333, 800, 20)] * 16, outlines=True)
        size = "800x1333" if self.on_gpu else "64"
        report = self.train(
            data, "--model", "mask-rcnn-r50", "--size", size, "--batch", 16, "--steps", 2, "--memory", "3GiB"
        )
        peak = report["memory"]["peak_bytes"] / 2**30
        assert peak <= 3, f"its peak was {peak:.2f} GiB"
        return f"peak {peak:.2f} GiB, {report['plan']['micro_batch']} at a time"

    def benchmark(self) -> str:
        print_table(training_step.rows(rounds=1, device=self.device))
        return "see the table"


def main(device: str) -> int | str:
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(Path(scratch), device)
        cards = [gpu for gpu in run(LANNER, "doctor", "--json")[0]["gpus"] if gpu["trial"]["outcome"] == "passed"]
        print(*(f"{gpu['name']}, in {gpu['trial']['precision']}" for gpu in cards), sep="\n")
        if checks.on_gpu and not cards:
            return "there is no GPU to check: see `lanner doctor`"
        has_bf16 = all(gpu["capability"] >= 80 for gpu in cards)
        precisions: dict[str, tuple[str, ...]] = {
            name: ("--precision", name) for name in ("fp32", "fp16", "bf16")[: 2 + has_bf16]
        }
        for model in FAMILIES:
            checks.check(f"{model} agrees", partial(checks.agrees, model, precisions))
            checks.check(f"{model} learns", partial(checks.learns, model))
        checks.check("mask-rcnn-r50, batch 16, in 3 GiB", checks.keeps_its_budget)
        if len(cards) > 1 or not checks.on_gpu:
            both = ("--device", "cuda:0,1" if checks.on_gpu else "cpu,cpu")
            checks.check("two ranks agree", partial(checks.agrees, "mask-rcnn-lite", {"two ranks": both}))
        if checks.on_gpu:
            checks.check("beside torchvision", checks.benchmark)
        return checks.failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    sys.exit(main(parser.parse_args().device))
