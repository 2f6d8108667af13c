"""A scripted labeller, which knows the true boxes, works through `lanner label`.

usage: labelling.py actions DATA [--pictures 100] [--pace 0.12] [--seed 0] [--clicks]
       labelling.py choice DATA [--pictures 60] [--pace 0.12] [--seeds 3] [--steps 600]
       labelling.py opening [--pictures 50000]

It takes `--pace` seconds for an action. A person is several times slower, which leaves the model more time to learn.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import _test_helpers  # noqa: F401
from _harness import LANNER, MIB, run
from label_client import Client
from PIL import Image

Label = tuple[str, list[float]]
DRAWING = 3


def iou(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def mend(drafts: list[Label], truth: list[Label]) -> tuple[int, list[Label]]:
    """The actions for one picture, and its labels then. A draft that is right stays as it is."""
    actions, labels = 1, []
    pairs = sorted(((iou(d[1], t[1]), i, j) for i, d in enumerate(drafts) for j, t in enumerate(truth)), reverse=True)
    open_drafts, open_truth = set(range(len(drafts))), set(range(len(truth)))
    for overlap, i, j in pairs:
        if overlap >= 0.3 and i in open_drafts and j in open_truth:
            actions += (drafts[i][0] != truth[j][0]) + (DRAWING if overlap < 0.7 else 0)
            labels.append((truth[j][0], drafts[i][1] if overlap >= 0.7 else truth[j][1]))
            open_drafts.remove(i)
            open_truth.remove(j)
    return actions + len(open_drafts) + DRAWING * len(open_truth), labels + [truth[j] for j in sorted(open_truth)]


def unlabel(data: Path, folder: Path) -> dict[str, list[Label]]:
    """Leaves the dataset in `truth`, and its training pictures alone in `photos`. Gives their labels by name."""
    run(LANNER, "convert", data, "--to", "labelme", "--task", "boxes", "--out", folder / "truth", "--json")
    (folder / "photos").mkdir()
    truth = {}
    for file in sorted((folder / "truth" / "train").glob("*.json")):
        document = json.loads(file.read_text())
        shutil.copy(file.with_name(document["imagePath"]), folder / "photos")
        truth[document["imagePath"]] = [
            (one["label"], [*one["points"][0], *one["points"][1]]) for one in document["shapes"]
        ]
    return truth


@contextmanager
def serving(*words: object) -> Iterator[Client]:
    with subprocess.Popen([LANNER, "label", *map(str, words)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(process)
        finally:
            process.terminate()


@dataclass
class Work:
    names: list[str] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    drawing: list[int] = field(default_factory=list)
    next_seconds: list[float] = field(default_factory=list)
    click_seconds: list[float] = field(default_factory=list)
    learning_seconds: list[float] = field(default_factory=list)
    model: Any = None


def label(folder: Path, truth: dict[str, list[Label]], options: argparse.Namespace, seed: int) -> Work:
    classes = sorted({name for labels in truth.values() for name, _ in labels})
    work, unlearned = Work(), dict[int, float]()
    out = folder / f"labels-{seed}"
    with serving(folder / "photos", "--out", out, "--classes", ",".join(classes), "--seed", seed) as client:

        def watch(seconds: float) -> None:
            end = time.perf_counter() + seconds
            while True:
                work.model = client.state()["model"]
                for change in [change for change in unlearned if change <= work.model["learned_change"]]:
                    work.learning_seconds.append(time.perf_counter() - unlearned.pop(change))
                if time.perf_counter() >= end:
                    return
                time.sleep(max(0, min(0.5, end - time.perf_counter())))

        for number in range(options.pictures):
            start = time.perf_counter()
            picture = client.next()
            client.exchange("GET", f"pictures/{picture['id']}/image")
            work.next_seconds.append(time.perf_counter() - start)
            own = truth[picture["name"]]
            if options.clicks and own and number % 10 == 9:
                client("POST", f"pictures/{picture['id']}/outline", {})
                for _, (x1, y1, x2, y2) in own[:3]:
                    start = time.perf_counter()
                    client("POST", f"pictures/{picture['id']}/outline", {"clicks": [[(x1 + x2) / 2, (y1 + y2) / 2, 1]]})
                    work.click_seconds.append(time.perf_counter() - start)
            actions, labels = mend([(classes[one["class"]], one["box"]) for one in picture["objects"]], own)
            watch(options.pace * actions)
            client.save(picture, [{"class": classes.index(name), "box": box} for name, box in labels])
            if (state := client.state())["model"]["state"] != "waiting":
                unlearned[state["change"]] = time.perf_counter()
            work.names.append(picture["name"])
            work.actions.append(actions)
            work.drawing.append(1 + DRAWING * len(own))
        while unlearned and options.bench == "actions" and work.model["state"] != "failed":
            watch(1)
    return work


def spread(seconds: list[float], unit: float = 1000) -> str:
    ordered = [unit * value for value in sorted(seconds)]
    return (
        f"median {statistics.median(ordered):.0f}, 95% {ordered[len(ordered) * 95 // 100]:.0f}, most {ordered[-1]:.0f}"
    )


def count_actions(folder: Path, options: argparse.Namespace) -> None:
    work = label(folder, unlabel(options.data, folder), options, options.seed)
    print(f"{sum(work.actions)} actions, {sum(work.actions) / sum(work.drawing):.2f} of drawing them all")
    fifths = [slice(i * options.pictures // 5, (i + 1) * options.pictures // 5) for i in range(5)]
    print("by fifths:", *(f"{sum(work.actions[part]) / sum(work.drawing[part]):.2f}" for part in fifths))
    print("ms to the next picture:", spread(work.next_seconds))
    if work.click_seconds:
        print("ms to a click's mask:", spread(work.click_seconds))
    print("s from a save to drafts that have learned from it:", spread(work.learning_seconds, 1))
    print(f"the page says: AP {work.model['ap']:.2f}. {work.model['advice']}")


def ap_from(names: list[str], folder: Path, options: argparse.Namespace, seed: int) -> float:
    """Of a quick model that has those pictures' true labels, on the dataset's own validation split."""
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        shutil.copytree(folder / "truth" / "val", data / "val")
        (data / "train").mkdir()
        for name in names:
            for file in name, Path(name).with_suffix(".json"):
                shutil.copy(folder / "truth" / "train" / file, data / "train")
        recipe = ("--model", "quick", "--steps", options.steps, "--size", 512, "--views", 1, "--seed", seed)
        report, _ = run(LANNER, "train", data, "--out", f"{scratch}/run", *recipe, "--json")
    return float(report["metrics"]["bbox"]["AP"])


def compare_choices(folder: Path, options: argparse.Namespace) -> None:
    truth = unlabel(options.data, folder)
    for seed in range(options.seed, options.seed + options.seeds):
        work = label(folder, truth, options, seed)
        chosen = work.names
        print(f"seed {seed}: {sum(work.actions) / sum(work.drawing):.2f} of the actions of drawing")
        for kind, names in ("chosen", chosen), ("random", random.Random(seed).sample(sorted(truth), len(chosen))):
            objects = sum(len(truth[name]) for name in names)
            print(f"seed {seed}, {kind}: AP {ap_from(names, folder, options, seed):.3f}, {objects} objects", flush=True)


def open_many(folder: Path, options: argparse.Namespace) -> None:
    rng = random.Random(0)
    (folder / "photos").mkdir()
    for index in range(options.pictures):
        Image.frombytes("RGB", (16, 12), rng.randbytes(16 * 12 * 3)).save(folder / "photos" / f"{index}.jpg")
    start = time.perf_counter()
    with serving(folder / "photos", "--out", folder / "labels") as client:
        client.exchange("GET", f"pictures/{client.next()['id']}/image")
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{client.process.pid}/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
    print(f"{options.pictures} pictures: {seconds:.1f} s to the first, with {peak / MIB:.0f} MiB at most")


def main() -> None:
    benches = {"actions": (count_actions, 100), "choice": (compare_choices, 60), "opening": (open_many, 50_000)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bench", choices=benches)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--pictures", type=int)
    parser.add_argument("--pace", type=float, default=0.12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--clicks", action="store_true")
    options = parser.parse_args()
    bench, pictures = benches[options.bench]
    options.pictures = options.pictures or pictures
    with tempfile.TemporaryDirectory() as folder:
        bench(Path(folder), options)


if __name__ == "__main__":
    main()
