"""Everything that needs a real GPU, in under 8 minutes and past any failure. With --device cpu, it tries itself out.

It writes results.json and check.log, and exits with the number of trials that failed.
"""

import argparse
import importlib.metadata
import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from trials import MIB, ROOT, SkippedError, Trials

FAMILIES = (
    "live-obb",
    "quick-pose",
    "faster-rcnn-lite",
    "mask-rcnn-lite",
    "solov2-lite",
    "condinst-lite",
    "yolov6-n",
    "quick-seg",
    "live-seg",
    "rf-detr-seg-nano",
)
ALL_SECONDS = 465
# So that the families cannot take all the time from what follows them.
FAMILY_SECONDS = 300


class Results:
    def __init__(self, file: Path, device: str) -> None:
        self.file, self.device = file, device
        self.start = time.monotonic()
        self.checks: list[dict[str, object]] = []
        self.lock = threading.Lock()

    def count(self, outcome: str) -> int:
        return sum(check["outcome"] == outcome for check in self.checks)

    def check(self, name: str, trial: Callable[[], str], deadline: float) -> None:
        start = time.monotonic()
        try:
            outcome, detail = ("passed", trial()) if start < deadline else ("failed", "there was no time left for it")
        except SkippedError as reason:
            outcome, detail = "skipped", str(reason)
        except Exception as error:  # whatever goes wrong, the others must run
            outcome, detail = "failed", f"{type(error).__name__}: {error}"
        with self.lock:
            print(f"{outcome:8}{name}: {detail}", flush=True)
            self.checks.append(
                {"name": name, "outcome": outcome, "detail": detail, "seconds": round(time.monotonic() - start, 1)}
            )
            totals = {word: self.count(word) for word in ("passed", "failed", "skipped")}
            document = {"format_version": 1, "device": self.device, "seconds": round(time.monotonic() - self.start, 1)}
            self.file.write_text(json.dumps(document | totals | {"checks": self.checks}, indent=1) + "\n")


def own_torch() -> str:
    assert any(importlib.metadata.distributions(name="torch")), (
        f"{sys.executable} has no torch: name another Python in the variable PYTHON"
    )
    found, wanted = importlib.metadata.version("torch"), (ROOT / "torch-version").read_text().strip()
    assert f"{found}.".replace("+", ".").startswith(f"{wanted}."), (
        f"this is torch {found}, and the bundle is for {wanted}"
    )
    return found


def try_all(trials: Trials, results: Results) -> None:
    def check(name: str, trial: Callable[[], str]) -> None:
        results.check(name, trial, trials.deadline)

    def try_family(model: str) -> None:
        for precision in "fp32", "bf16", "fp16":
            check(f"{model} agrees in {precision}", partial(trials.agrees, model, "--precision", precision))
        check(f"{model} learns", partial(trials.learns, model))
        if model == "mask-rcnn-lite" or (trials.on_gpu and model in ("yolov6-n", "rf-detr-seg-nano")):
            check(f"{model} is killed and resumes", partial(trials.resumes, model))

    check("doctor", trials.doctor)
    # Families go side by side, as far as the cores and the card's memory allow.
    cores = len(os.sched_getaffinity(0))
    free = min((gpu["free_bytes"] for gpu in trials.cards), default=0)
    lanes = max(1, min(len(FAMILIES), cores // 2, free // (6144 * MIB)) if trials.on_gpu else min(cores, 4))
    trials.shared = ("--threads", cores // lanes, *(("--memory", "4GiB") if trials.on_gpu and lanes > 1 else ()))
    trials.deadline = results.start + FAMILY_SECONDS
    with ThreadPoolExecutor(lanes) as pool:
        list(pool.map(try_family, reversed(FAMILIES)))

    trials.shared = ()
    trials.deadline = results.start + ALL_SECONDS
    check("a real lack of memory is recovered from", trials.recovers)
    check("the cap holds", trials.keeps_its_cap)
    for model in "faster-rcnn-r50", "mask-rcnn-r50":
        check(f"{model} beside torchvision", partial(trials.beside_torchvision, model))
    check("rf-detr-nano beside rfdetr", partial(trials.beside_rfdetr, "rf-detr-nano"))
    for model in "yolov6-n", "mask-rcnn-lite":
        check(f"{model} runs in TensorRT", partial(trials.deploys, model))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--with-own-torch", action="store_true", help="for the bundle, which has no LibTorch and no MPI"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results(options.out / "results.json", options.device)
    deadline = results.start + ALL_SECONDS
    if options.with_own_torch:
        results.check("torch", own_torch, deadline)
    with tempfile.TemporaryDirectory() as scratch, (options.out / "check.log").open("w") as log:
        os.environ |= {"LANNER_CACHE": f"{scratch}/cache", "HF_HUB_OFFLINE": "1"}
        trials = Trials(Path(scratch), options.device, log, deadline)
        try_all(trials, results)
        if not options.with_own_torch and (len(trials.cards) > 1 or not trials.on_gpu):
            both = "cuda:0,1" if trials.on_gpu else "cpu,cpu"
            trial = partial(trials.agrees, "mask-rcnn-lite", "--precision", "fp32", "--device", both)
            results.check("two ranks agree", trial, deadline)
    print(f"{results.count('failed')} failed: see {results.file}")
    return results.count("failed")


if __name__ == "__main__":
    sys.exit(main())
