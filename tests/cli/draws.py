"""Seeded datasets, options and budgets near the stated limits, and the promise that must hold for each.

It imports no torch, since a child's peak memory starts at its parent's.
"""

import itertools
import json
import random
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image
from programs import BIN

MIB = 2**20
# In MiB. Two processes may differ by 20, and a refusal adds as much again, and rounds up to 8.
MOST_TO_SPARE = 48
SMALL_MODELS = (
    "faster-rcnn-lite",
    "mask-rcnn-lite",
    "solov2-lite",
    "condinst-lite",
    "yolov6-n",
    *(body + shape for body in ("quick", "live") for shape in ("", "-seg", "-pose", "-obb")),
)
LARGE_MODELS = ("faster-rcnn-r50", "yolov6-s", "rf-detr-nano", "rf-detr-seg-nano")
AUGMENTATIONS = ("flip", "scale", "color", "crop", "rotate", "mosaic", "mixup", "rot90")
ODD_SHAPES = ((40000, 1), (2, 33000), (1, 1), (3, 900), (3000, 2500), (6000, 4000))
# The program's own peak, as the kernel counts it, from a parent that is small.
MEASURE = (
    "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:]).returncode;"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr); sys.exit(code)"
)


@dataclass(frozen=True)
class Draw:
    data: Path
    options: Sequence[object]
    slack: float  # where the budget lies, from the least that fits to what the fastest plan takes
    description: str


def shape_for(model: str, points: int, rng: random.Random) -> list[float]:
    """The numbers of a YOLO row after its class: a box with points, four corners, or a triangle."""
    w, h = rng.uniform(0.15, 0.9), rng.uniform(0.15, 0.9)
    x, y = rng.uniform(0, 1 - w), rng.uniform(0, 1 - h)
    if points:
        places = [(x + w * rng.random(), y + h * rng.random(), rng.choice((1, 2))) for _ in range(points)]
        return [x + w / 2, y + h / 2, w, h, *itertools.chain(*places)]
    if model.endswith("-obb"):
        return [x + w / 4, y, x + w, y + 3 * h / 4, x + 3 * w / 4, y + h, x, y + h / 4]
    return [x, y, x + w, y, x + w / 2, y + h]


def write_data(folder: Path, rng: random.Random, model: str, classes: int, most_objects: int, val_images: int) -> str:
    points = rng.choice((1, 17, 133)) if model.endswith("-pose") else 0
    shapes = [(rng.randint(24, 500), rng.randint(24, 500)) for _ in range(2)] + rng.sample(
        ODD_SHAPES, rng.randint(0, 2)
    )
    suffix = rng.choice(("jpg", "png"))
    for split, count in ("train", rng.randint(len(shapes), 8)), ("val", val_images):
        (folder / split / "images").mkdir(parents=True)
        (folder / split / "labels").mkdir()
        for index in range(count):
            shape = shapes[index] if index < len(shapes) else shapes[index % 2]
            picture = Image.frombytes("RGB", (4, 4), rng.randbytes(48)).resize(shape, Image.Resampling.NEAREST)
            picture.save(folder / split / "images" / f"{index}.{suffix}", compress_level=1)
            rows = []
            for _ in range(0 if min(shape) < 24 else most_objects if index == 0 else rng.randint(0, 4)):
                numbers = shape_for(model, points, rng)
                rows.append(f"{rng.randrange(classes)} {' '.join(map(str, numbers))}\n")
            (folder / split / "labels" / f"{index}.txt").write_text("".join(rows))
    names = json.dumps([f"kind {number}" for number in range(classes)])
    skeleton = f"kpt_shape: [{points}, 3]\n" if points else ""
    (folder / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames: {names}\n{skeleton}")
    return f"{classes} classes, {points} points, {most_objects} objects, {val_images} in val, {suffix} of {shapes}"


def draw(seed: int, folder: Path, small: bool = False) -> Draw:
    """`small` keeps to what takes seconds."""
    rng = random.Random(seed)
    model = rng.choice(SMALL_MODELS if small or rng.random() < 0.8 else LARGE_MODELS)
    size = rng.choice((32, 64, 96) if small else (32, 64, 96, 160, 256, 384))
    many_classes = 100_000 if model == "yolov6-n" and size <= 64 and not small else 2000
    classes = rng.choice((1, 3, 80, many_classes))
    val_images = rng.choice((1, 5, 300 if size <= 64 and classes <= 80 and not small else 9))
    description = write_data(folder, rng, model, classes, rng.choice((1, 30, 150 if small else 800)), val_images)
    options: list[object] = ["--model", model, "--weights", "none", "--size", size, "--batch", rng.choice((1, 2, 5, 8))]
    augmentations = rng.sample(AUGMENTATIONS + ("paste",) * ("quick" in model), rng.randint(0, 5))
    options += ["--steps", 3, "--augment", ",".join(augmentations) or "none"]
    for name, values in {
        "--optimizer": ("sgd", "adamw", "muon"),
        "--eval-every": (0, 2),
        "--workers": (0, 8),
        "--threads": (1, 3),
        "--micro-batch": (1, 4),
        "--kernels": ("reference",),
        "--average": ("on", "off"),
    }.items():
        if rng.random() < 0.3:
            options += [name, rng.choice(values)]
    options += ["--views", 2] if "quick" in model else []
    return Draw(folder, options, rng.choice((0, 0, 0.3, 0.7, 1)), f"{' '.join(map(str, options))}; {description}")


def lanner(*words: object) -> tuple[int, Any, int]:
    """The exit code, the document and the peak."""
    command = [sys.executable, "-S", "-c", MEASURE, str(BIN / "lanner"), *map(str, words), "--device", "cpu", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout), int(done.stderr.split()[-1]) * 1024


def errors_in(document: Any) -> list[str]:
    return [
        f"{one['code']}: {one['message']}; {one['help']}"
        for one in document["diagnostics"]
        if one["severity"] == "error"
    ]


def require_calm_finish(code: int, report: Any, budget: int) -> None:
    assert (code, report["status"]) == (0, "finished"), f"in {budget} MiB: {errors_in(report)}"
    troubles = [item for item in report["recoveries"] if item["kind"] not in ("step-skipped", "rolled-back")]
    assert not troubles, f"in {budget} MiB: {troubles}"


def hold_at_the_least(one: Draw, named: int, out: Path) -> str:
    """The budget that a refusal names has room to spare. The least one that `train` accepts must do too."""
    for budget in range(named - 28, named + 1, 4):
        code, report, peak = lanner("train", one.data, "--out", out, *one.options, "--memory", f"{budget}MiB")
        if code == 0 or not errors_in(report)[0].startswith(("not-enough-memory", "image-too-large")):
            require_calm_finish(code, report, budget)
            assert peak <= budget * MIB, f"peak {peak // MIB} in the least budget, {budget} MiB"
            return f"; peak {peak // MIB} in {budget} MiB"
    raise AssertionError(f"train refuses every budget up to the {named} MiB that plan names: {errors_in(report)}")


def hold(one: Draw, out: Path) -> str:
    """Raises AssertionError where the promise is broken, and else says what happened."""
    code, roomy, _ = lanner("plan", one.data, *one.options)
    if code in (1, 2, 3):
        assert lanner("train", one.data, "--out", out, *one.options)[0] == code, "plan refuses what train does not"
        return f"both refuse: {errors_in(roomy)[0]:.100}"
    assert code == 0, errors_in(roomy)
    fastest = roomy["memory"]["planned_bytes"] // MIB

    # From far too little, each refusal leads on: past an image that is too large for the check, to the model's need.
    budget = 160
    while (refusal := lanner("plan", one.data, *one.options, "--memory", f"{budget}MiB"))[0] == 1 and budget < 2000:
        budget += 160
    if refusal[0] != 0:
        named = re.search(r"--memory (\d+)MiB", errors_in(refusal[1])[0])
        assert named, errors_in(refusal[1])
        budget = int(named[1])
        assert budget <= fastest + MOST_TO_SPARE, (
            f"the refusal asks for {budget} MiB, where the fastest plan takes {fastest}"
        )
    budget += round(one.slack * max(0, fastest - budget))

    options = (*one.options, "--memory", f"{budget}MiB")
    code, plan, _ = lanner("plan", one.data, *options)
    assert code == 0, f"{budget} MiB is refused: {errors_in(plan)}"
    code, report, peak = lanner("train", one.data, "--out", out, *options)
    require_calm_finish(code, report, budget)
    planned = plan["memory"]["planned_bytes"]
    outcome = f"peak {peak // MIB}, planned {planned // MIB}, budget {budget} MiB"
    assert peak <= planned <= budget * MIB, outcome
    if refusal[0] != 0 and one.slack == 0:
        outcome += hold_at_the_least(one, budget, out.with_name("least"))
    return outcome
