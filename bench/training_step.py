"""A training step of each family, beside the same in other trainers.

Both sides start from one weights file and see the same images, with the same threads, SGD and trainable layers. They
take turns: each peer stays alive, warmed up, and makes one step a round, and Lanner is a new process each round.
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from _harness import KEEP_MEMORY, LANNER, MIB, THREADS, Peer, detectron2_python, run, starting_weights, write_dataset
from _table import Row, faster, print_table

RATE = 1e-4
RCNNS = ("faster-rcnn-r50", "mask-rcnn-r50")
MODELS = (*RCNNS, "solov2-r50", "condinst-r50", "yolov6-n")


class Case:
    def __init__(self, model: str, folder: Path, device: str, try_out: bool = False) -> None:
        self.model, self.folder, self.device = model, folder, device
        self.size, image = ("640", (640, 640, 8)) if "yolo" in model else ("800x1333", (1333, 800, 8))
        self.batch = 8 if "yolo" in model or device != "cpu" else 2 if model in RCNNS else 1
        if try_out:
            self.size, image, self.batch = "64", (64, 64, 2), 1
        self.data = write_dataset(folder / "data", [image] * self.batch, outlines=True)
        if device != "cpu" or try_out:
            self.weights = folder / "seeded.pth"
            subprocess.run(
                [sys.executable, Path(__file__).with_name("_torchvision_step.py"), model, self.weights], check=True
            )
        else:
            self.weights = starting_weights(model, self.data, folder)
        self.work = f"`{model}` step, {self.size}, batch {self.batch}"

    def lanner(self, *options: object) -> tuple[float, int]:
        """A step's seconds, and the peak memory on the device. The rehearsal warms it up."""
        recipe = (
            "--weights",
            self.weights,
            "--size",
            self.size,
            "--batch",
            self.batch,
            "--optimizer",
            "sgd",
            "--lr",
            RATE,
        )
        plain = (
            "--augment",
            "none",
            "--average",
            "off",
            "--eval-every",
            0,
            "--device",
            self.device,
            "--threads",
            THREADS,
        )
        steps = 20 if self.device != "cpu" else 3 if "yolo" in self.model else 1
        report, peak = run(
            LANNER,
            "train",
            self.data,
            "--out",
            self.folder / "run",
            *recipe,
            *plain,
            "--steps",
            steps,
            *options,
            "--json",
        )
        shutil.rmtree(self.folder / "run")
        assert not report["recoveries"], report["recoveries"]
        return report["step_seconds"], peak if self.device == "cpu" else report["memory"]["peak_bytes"]

    def peer(self, script: str, at_best: bool = False) -> Peer:
        python = detectron2_python() if "detectron2" in script else sys.executable
        words = (self.data, self.weights, RATE, THREADS, self.device, "best" if at_best else "installed")
        return Peer(python, Path(__file__).with_name(script), *words, env=KEEP_MEMORY if at_best else {})


Results = dict[str, list[tuple[float, int]]]


def take_turns(
    case: Case, rounds: int, own: dict[str, Sequence[object]], peers: dict[str, tuple[str, bool]]
) -> Results:
    results: Results = {name: [] for name in own | peers}
    with contextlib.ExitStack() as stack:
        started = {name: stack.enter_context(case.peer(*how)) for name, how in peers.items()}
        for _ in range(rounds):
            for name, options in own.items():
                results[name].append(case.lanner(*options))
            for name, peer in started.items():
                results[name].append(peer.step())
    return results


def compared(work: str, results: Results, own: str, peer: str, target: str) -> Row:
    (ours, our_peaks), (theirs, their_peaks) = (zip(*results[side], strict=True) for side in (own, peer))
    row = faster(work, peer, ours, theirs, target)
    row.figures += f"; {max(our_peaks) / MIB:,.0f} and {max(their_peaks) / MIB:,.0f} MiB"
    return row


def rcnn_rows(case: Case, rounds: int) -> Iterator[Row]:
    peers = {
        f"{name} {how}": (f"_{name}_step.py", how == "at its best")
        for name in ("torchvision", "detectron2")
        for how in ("as installed", "at its best")
    }
    results = take_turns(case, rounds, {"free": (), "tight": ("--memory", "1.25GiB")}, peers)
    for peer, (_, at_best) in peers.items():
        yield compared(case.work, results, "free", peer, "2.3" if at_best else "3.5")
    yield compared("the same in 1.25 GiB", results, "tight", "torchvision as installed", "2.5")


def gpu_row(case: Case, rounds: int) -> Row:
    peer = "torchvision with AMP and channels-last"
    results = take_turns(case, rounds, {"free": ()}, {peer: ("_torchvision_step.py", True)})
    half = int(statistics.median(peak for _, peak in results[peer])) // 2
    free = compared(case.work, results, "free", peer, "2")
    try:
        results["half"] = [case.lanner("--memory", half) for _ in range(rounds)]
    except SystemExit:
        free.figures += "; it does not fit in half of that memory"
        return free
    row = compared(f"{case.work}, in half the memory", results, "half", peer, "2")
    row.figures += f"; with no budget, {free.ratio} times as fast: {free.figures}"
    return row


def rows(models: Sequence[str] = MODELS, rounds: int = 3, device: str = "cpu", try_out: bool = False) -> Iterator[Row]:
    for model in models if device == "cpu" else [model for model in models if model in RCNNS]:
        with tempfile.TemporaryDirectory() as scratch:
            case = Case(model, Path(scratch), device, try_out)
            if device != "cpu" or try_out:
                yield gpu_row(case, rounds)
            elif model in RCNNS:
                yield from rcnn_rows(case, rounds)
            elif model == "yolov6-n":
                results = take_turns(case, rounds, {"own": ()}, {"eager PyTorch": ("_plain_yolov6_step.py", False)})
                yield compared(case.work, results, "own", "eager PyTorch", "1.7")
            else:
                results = take_turns(case, rounds, {"own": (), "`--kernels reference`": ("--kernels", "reference")}, {})
                yield compared(case.work, results, "own", "`--kernels reference`", "2")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--try-out", action="store_true", help="the comparison for GPUs, on one tiny image")
    print_table(rows(**vars(parser.parse_args())))
