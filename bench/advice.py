"""Plants each cause of "What most limits this model" in generated data, trains, follows the advice, and trains again.

usage: advice.py [--seed N] [--threads N] [TRIAL...]
"""

import argparse
import json
import random
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from _harness import LANNER, run
from PIL import Image, ImageDraw

CLASSES = "disc", "block", "cross"
COLOURS = "red", "lime", "deepskyblue"
STEPS = 250


@dataclass(frozen=True)
class Thing:
    kind: int
    x: float  # its centre and its sides, as shares of the picture's
    y: float
    width: float
    height: float


Labeller = Callable[[Thing, random.Random], list[Thing]]


@dataclass(frozen=True)
class Pictures:
    """Each has four things, one to a quarter."""

    count: int = 64
    labeller: Labeller = lambda thing, _: [thing]
    kinds: tuple[int, ...] = (0, 1)
    side: int = 128
    small_share: float = 0
    night: bool = False
    decoys: bool = False  # two of the things are blocks with no label
    empty: bool = False  # the other two are left out
    outlines: str = ""  # "true", or "rough" for the box


@dataclass(frozen=True)
class Setting:
    train: tuple[Pictures, ...] = (Pictures(),)
    val: Pictures = Pictures()
    options: tuple[object, ...] = ()


@dataclass(frozen=True)
class Trial:
    code: str
    planted: str
    followed: str
    before: Setting
    after: Setting


def outline_of(thing: Thing, rough: bool = False) -> list[tuple[float, float]]:
    arm = 0.12
    cross = [(-arm, -0.5), (arm, -0.5), (arm, -arm), (0.5, -arm), (0.5, arm), (arm, arm)]
    corners = [(-0.5, -0.5), (0, -0.5), (0.5, -0.5), (0.5, 0)] if rough else cross
    return [
        (thing.x + sign * x * thing.width, thing.y + sign * y * thing.height) for sign in (1, -1) for x, y in corners
    ]


def draw(picture: Image.Image, thing: Thing, colour: str) -> None:
    side, pen = picture.width, ImageDraw.Draw(picture)
    x, y, across, down = side * thing.x, side * thing.y, side * thing.width / 2, side * thing.height / 2
    if CLASSES[thing.kind] == "cross":
        pen.polygon([(side * u, side * v) for u, v in outline_of(thing)], colour)
    else:
        shape = pen.ellipse if CLASSES[thing.kind] == "disc" else pen.rectangle
        shape((x - across, y - down, x + across - 1, y + down - 1), colour)


def write_picture(folder: Path, name: str, spec: Pictures, seed: str) -> None:
    rng, labellers_rng = random.Random(seed), random.Random(seed + "labels")
    noise = Image.frombytes("L", (16, 16), rng.randbytes(256)).point(lambda value: value // (12 if spec.night else 3))
    picture, rows = noise.resize((spec.side, spec.side)).convert("RGB"), []
    decoys = rng.sample(range(4), 2) if spec.decoys else []
    for quarter in range(4):
        scale = 0.22 if rng.random() < spec.small_share else 1
        x, y = (0.25 + 0.5 * half + rng.uniform(-0.06, 0.06) for half in divmod(quarter, 2))
        thing = Thing(rng.choice(spec.kinds), x, y, scale * rng.uniform(0.18, 0.25), scale * rng.uniform(0.18, 0.25))
        colour = "#181818" if spec.night else rng.choice(COLOURS)
        if quarter in decoys:
            draw(picture, replace(thing, kind=1), colour)
        elif not spec.empty:
            draw(picture, thing, colour)
            for label in spec.labeller(thing, labellers_rng):
                numbers = [label.x, label.y, label.width, label.height]
                if spec.outlines:
                    numbers = [value for point in outline_of(label, spec.outlines == "rough") for value in point]
                rows.append(f"{label.kind} {' '.join(map(str, numbers))}\n")
    picture.save(folder / "images" / f"{name}.png")
    (folder / "labels" / f"{name}.txt").write_text("".join(rows))


def write_data(folder: Path, setting: Setting, seed: int) -> None:
    """A picture follows from its place alone, so the two settings of a trial share all that they can."""
    for split, groups in ("train", setting.train), ("val", (replace(setting.val, count=30),)):
        (folder / split / "images").mkdir(parents=True)
        (folder / split / "labels").mkdir()
        for group, spec in enumerate(groups):
            for index in range(spec.count):
                write_picture(folder / split, f"{group}-{index}", spec, f"{seed} {split} {group} {index}")
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {list(CLASSES)}\n")


def padded(factor: float) -> Labeller:
    return lambda thing, _: [replace(thing, width=factor * thing.width, height=factor * thing.height)]


def with_parts(thing: Thing, _: random.Random) -> list[Thing]:
    return [
        thing,
        *(replace(thing, y=thing.y + side * thing.height, height=0.45 * thing.height) for side in (-0.275, 0.275)),
    ]


def either_class(thing: Thing, rng: random.Random) -> list[Thing]:
    return [replace(thing, kind=rng.choice((1, 2))) if thing.kind == 1 else thing]


def overlooking(thing: Thing, rng: random.Random) -> list[Thing]:
    return [thing] if rng.random() < 0.7 else []


def trials() -> dict[str, Trial]:
    plain, usual = Pictures(), Setting()

    def mislabelled(labeller: Labeller) -> Setting:
        return Setting((Pictures(labeller=labeller),))

    def all_of(pictures: Pictures, *options: object) -> Setting:
        return Setting((pictures,), pictures, options)

    small, mixed = Pictures(side=384, small_share=0.5), Pictures(labeller=either_class)
    three, crosses, night = Pictures(kinds=(0, 1, 2)), Pictures(kinds=(2,)), Pictures(kinds=(0,), night=True)
    day, decoys, outlined = (
        replace(night, night=False),
        Pictures(kinds=(0,), decoys=True),
        replace(crosses, outlines="true"),
    )
    table = {
        "short": ("too-short", "30 steps", "90, with `--extend`",
                  all_of(plain, "--steps", 30), all_of(plain, "--steps", 90, "--extend")),
        "size": ("too-small", "half of the objects are 6 pixels wide", "3 times the `--size`",
                 all_of(small), all_of(small, "--size", 384)),
        "tile": ("too-small", "the same", "`--tile`", all_of(small), all_of(small, "--tile", 128)),
        "rare": ("too-little-data", "a class has four training objects", "label more",
                 Setting((plain, replace(crosses, count=1)), three),
                 Setting((plain, replace(crosses, count=30)), three)),
        "night": ("missed", "only the validation pictures are dark", "add such images",
                  Setting((day,), night), Setting((day, replace(night, count=24)), night)),
        "misplaced": ("misplaced", "training boxes are 1.5 times as wide and high", "tight labels",
                      mislabelled(padded(1.5)), usual),
        "loose": ("loose", "1.25 times", "tight labels", mislabelled(padded(1.25)), usual),
        "consistent": ("confused", "like objects have either class", "consistent labels", all_of(mixed), usual),
        "merge": ("confused", "the same", "`--class-map`", all_of(mixed), all_of(mixed, "--class-map", "cross=block")),
        "parts": ("duplicates", "the halves of each training object have labels too", "one label for each",
                  replace(mislabelled(with_parts), options=("--steps", 600)), all_of(plain, "--steps", 600)),
        "unlabelled": ("false-alarms", "three objects in ten have no label", "label them",
                       all_of(Pictures(labeller=overlooking)), usual),
        "decoys": ("false-alarms", "only the validation pictures have look-alikes", "add backgrounds",
                   Setting((day,), decoys), Setting((day, replace(decoys, count=24, empty=True)), decoys)),
        "outlines": ("poor-masks", "training outlines are only boxes", "true outlines",
                     Setting((replace(outlined, outlines="rough"),), outlined), all_of(outlined)),
    }  # fmt: skip
    return {name: Trial(*row) for name, row in table.items()}


def train(setting: Setting, data: Path, out: Path, options: argparse.Namespace) -> Any:
    if not data.exists():
        write_data(data, setting, options.seed)
    model = "quick-seg" if setting.val.outlines else "quick"
    recipe = "--model", model, "--size", 128, "--steps", STEPS, "--views", 2, "--seed", options.seed
    return run(LANNER, "train", data, "--out", out, *recipe, *setting.options, "--threads", options.threads, "--json")[
        0
    ]


def reported_with(option: str, value: str, folder: Path) -> Any:
    """The figures of the rows that `predict` gives for the validation pictures."""
    run(LANNER, "convert", folder / "data", "--to", "coco", "--out", copy := folder / option.strip("-"), "--json")
    truth = next(file for file in copy.rglob("*.json") if "val" in str(file.relative_to(copy)))
    names = {Path(image["file_name"]).name for image in json.loads(truth.read_text())["images"]}
    pictures = [file for file in copy.rglob("*.png") if file.name in names and "val" in str(file.relative_to(copy))]
    found = run(LANNER, "predict", folder / "run", *pictures, "--out", f"{copy}-rows", option, value, "--json")[0]
    judged = run(LANNER, "eval", "--truth", truth, "--results", found["predictions"], "--threshold", 0, "--json")[0]
    return judged["reported"]


def rows_cells(before: Any, after: Any) -> str:
    return " | ".join(f"{before[key]:.2f}, {after[key]:.2f}" for key in ("precision", "recall"))


def measure(trial: Trial, folder: Path, options: argparse.Namespace) -> None:
    before = train(trial.before, folder / "data", folder / "run", options)
    first = before["limits"][0]
    start = f"| {trial.planted} | `{first['code']}`{'' if first['code'] == trial.code else ', **missed**'} |"
    named = re.findall(r"(--iou|--threshold) ([\d.]+)", first["advice"])
    tips = [(f"{option} {value}", reported_with(option, value, folder)) for option, value in named]
    second = folder if "--extend" in trial.after.options else folder / "second"
    after = train(trial.after, second / "data", second / "run", options)
    kind = "segm" if trial.before.val.outlines else "bbox"
    aps = ", ".join(f"{report['metrics'][kind]['AP']:.2f}" for report in (before, after))
    print(f"{start} {trial.followed} | {aps} | {rows_cells(before['reported'], after['reported'])} |")
    for tip, reported in tips:
        print(f"| | | `predict {tip}` | | {rows_cells(before['reported'], reported)} |")
    if options.verbose:
        for limit in *before["limits"], {"headline": "Then:", "advice": ""}, *after["limits"]:
            print("   ", limit["headline"], limit["advice"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(trials()), help=", ".join(trials()))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="also print what each run advises")
    options = parser.parse_args()
    print(
        "| Planted | Named first | Advice followed | AP before, after | Precision | Recall |\n|---|---|---|---|---|---|"
    )
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            measure(trials()[name], Path(scratch), options)


if __name__ == "__main__":
    main()
