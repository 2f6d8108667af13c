"""RF-DETR's training step and prediction, beside the rfdetr package's with the same weights, images and threads."""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from _harness import LANNER, MIB, THREADS, Peer, peers_python, run, timed, write_dataset
from _table import Row, faster, print_table

SIDES = {"rf-detr-nano": 384, "rf-detr-small": 512, "rf-detr-seg-nano": 312, "rf-detr-seg-small": 384}
MODELS = ("rf-detr-nano", "rf-detr-seg-nano")
THEIR_SIDE = Path(__file__).with_name("_rfdetr_side.py")
BATCH = 4
RATE = 1e-5


def their_python() -> str:
    return sys.executable if importlib.util.find_spec("rfdetr") else peers_python()


def step_row(model: str, data: Path, weights: Path, rounds: int, device: str) -> Row:
    """On a CPU, Lanner's budget is half of the peak that rfdetr has shown."""
    on_cpu = device == "cpu"
    out = weights.with_name("run")
    recipe = ("--weights", weights, "--batch", BATCH, "--lr", RATE, "--augment", "none", "--average", "off")
    ours, theirs, our_peak = [], [], 0
    with Peer(their_python(), THEIR_SIDE, data, weights, RATE, THREADS, device, "installed", env={}) as peer:
        peer.step()
        for _ in range(rounds):
            seconds, their_peak = peer.step()
            theirs.append(seconds)
            length = ("--memory", their_peak // 2, "--steps", 3) if on_cpu else ("--steps", 20)
            plan = (*length, "--device", device, "--eval-every", 0, "--json")
            report, peak = run(LANNER, "train", data, "--out", out, *recipe, *plan)
            shutil.rmtree(out)
            assert not report["recoveries"], report["recoveries"]
            ours.append(report["step_seconds"])
            our_peak = max(our_peak, peak if on_cpu else report["memory"]["peak_bytes"])
    row = faster(f"`{model}` step, batch {BATCH}{', in half the memory' * on_cpu}", "rfdetr", ours, theirs, "2")
    row.figures += f"; {our_peak / MIB:,.0f} and {their_peak / MIB:,.0f} MiB"
    return row


def prediction_rows(model: str, data: Path, weights: Path, rounds: int) -> Iterator[Row]:
    images = sorted((data / "val" / "images").iterdir())
    options = ("--out", weights.with_name("found"), "--no-pictures", "--threshold", 0.5, "--device", "cpu", "--json")
    ours: list[float] = []
    theirs: dict[str, list[float]] = {"installed": [], "best": []}
    for _ in range(rounds):
        few, many = (timed(LANNER, "predict", weights, *images[:count], *options) for count in (1, len(images)))
        ours.append((many - few) / (len(images) - 1))
        for manner, times in theirs.items():
            times.append(run(their_python(), THEIR_SIDE, "predict", model, weights, manner, *images[:12])[0])
    for manner, peer in ("installed", "rfdetr"), ("best", "rfdetr, traced"):
        yield faster(f"`predict`, `{model}`, an image", peer, ours, theirs[manner], "1.3")


def rows(
    models: Sequence[str] = MODELS, rounds: int = 3, device: str = "cpu", step_only: bool = False
) -> Iterator[Row]:
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            data = write_dataset(folder / "data", [(SIDES[model], SIDES[model], 8)] * BATCH, outlines=True)
            weights = folder / f"{model}.pth"
            run(their_python(), THEIR_SIDE, "write", model, data / "val" / "images" / "0.jpg", weights)
            yield step_row(model, data, weights, rounds, device)
            if step_only:
                continue
            yield from prediction_rows(model, write_dataset(folder / "photos", [(640, 480, 8)] * 25), weights, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=SIDES, default=MODELS)
    parser.add_argument("--device", default="cpu", help="for the step")
    parser.add_argument("--step-only", action="store_true")
    print_table(rows(**vars(parser.parse_args())))
