"""What `lanner train DATA --fps N --time TIME` reaches from an empty cache, and how fast `predict` then is.

All of it takes 90 minutes. With --plot it also draws the aquarium's AP against frames a second, for the manual.
"""

import argparse
import json
import math
import random
import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from _harness import CHECKOUT, LANNER, run, write_dataset


@dataclass
class Case:
    data: str
    fps: int
    minutes: int
    target: str = ""
    labelled: int = 0  # if set, only so many training pictures keep their labels
    with_the_rest: bool = False  # as --unlabelled


@dataclass
class Result:
    case: Case
    model: str
    size: str
    steps: int
    validation_ap: float
    test_ap: float | None
    rate: float  # of `predict` on the validation pictures, without drawing


CASES = {
    "aquarium-15": Case("aquarium", 15, 5, "0.28"),
    "aquarium-60": Case("aquarium", 60, 20, "0.30"),
    "bccd": Case("bccd", 60, 5, "0.59"),
    "potholes": Case("potholes", 30, 10, "0.36"),
    "few": Case("aquarium", 60, 20, labelled=60),
    "few-and-unlabelled": Case("aquarium", 60, 20, "0.04 more", 60, with_the_rest=True),
} | {f"curve-{fps}": Case("aquarium", fps, 1) for fps in (15, 60, 150)}


def with_few_labels(data: Path, count: int, folder: Path) -> tuple[Path, Path]:
    """A copy of a YOLO dataset with so many training pictures, and a folder of the others."""
    few = Path(shutil.copytree(data, folder / "few"))
    (rest := folder / "rest").mkdir()
    images = sorted((few / "train" / "images").iterdir())
    for image in random.Random(0).sample(images, len(images) - count):
        (few / "train" / "labels" / f"{image.stem}.txt").unlink(missing_ok=True)
        image.rename(rest / image.name)
    return few, rest


def measure(case: Case, datasets: Path, out: Path, folder: Path, more: list[str]) -> Result:
    data, words = datasets / case.data, ["--time", f"{case.minutes}m", "--fps", str(case.fps), "--device", "cpu", *more]
    if case.labelled:
        data, rest = with_few_labels(data, case.labelled, folder)
        words += ["--unlabelled", str(rest)] if case.with_the_rest else []
    # Only the published weights are there already.
    lanner = ("env", f"LANNER_CACHE={folder / 'cache'}", LANNER)
    run(*lanner, "plan", write_dataset(folder / "tiny", [(64, 64, 1)]), "--model", "live", "--json")
    report = run(*lanner, "train", data, "--out", out, *words, "--json")[0]
    kind = "segm" if "segm" in report["metrics"] else "bbox"
    test = None
    if "test" in run(LANNER, "check", data, "--json")[0]["splits"]:
        test = run(LANNER, "eval", out, data, "--split", "test", *more, "--json")[0]["metrics"][kind]["AP"]
    judged = {Path(name).name for name in json.loads((out / "dataset.json").read_text())["splits"]["val"]}
    pictures = [file for file in sorted(data.rglob("*.jpg")) if file.name in judged]
    found = run(LANNER, "predict", out, *pictures, "--out", folder / "found", "--no-pictures", *more, "--json")[0]
    recipe, rate = report["recipe"], 1000 / found["milliseconds_per_image"]
    return Result(case, recipe["model"], recipe["size"], report["steps"], report["metrics"][kind]["AP"], test, rate)


def plot(results: list[Result]) -> str:
    """An SVG of the aquarium's whole runs, with a colour for each length."""
    colours = {1: "#2a7ab0", 5: "#c8641e", 20: "#2e8b57"}

    def place(rate: float, ap: float) -> tuple[float, float]:
        return round(60 + 560 * math.log(rate / 10) / math.log(28), 1), round(300 - 280 * (ap - 0.1) / 0.35, 1)

    def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#333") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = ['<rect width="640" height="350" fill="white"/>', text(340, 340, "frames a second, on two cores")]
    parts.append(f'<g transform="rotate(-90 16 160)">{text(16, 160, "validation AP")}</g>')
    for rate in 15, 30, 60, 120, 240:
        x = place(rate, 0)[0]
        parts += [f'<path d="M{x} 20V300" stroke="#ddd"/>', text(x, 318, str(rate))]
    for ap in 0.1, 0.2, 0.3, 0.4:
        y = place(10, ap)[1]
        parts += [f'<path d="M60 {y}H620" stroke="#ddd"/>', text(52, y + 4, str(ap), "end")]
    for row, (minutes, colour) in enumerate(colours.items()):
        own = [one for one in results if one.case.data == "aquarium" and one.case.minutes == minutes]
        points = sorted(
            (*place(one.rate, one.validation_ap), one.model, one.size) for one in own if not one.case.labelled
        )
        line = " ".join(f"{x},{y}" for x, y, _, _ in points)
        parts += [f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>']
        parts += [text(70, 290 - 18 * row, f"--time {minutes}m", "start", colour)]
        for x, y, model, size in points:
            parts += [f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>']
            parts += [text(x, y + (18 if minutes == 1 else -9), f"{model}, {size}", colour=colour)]
    style = (
        'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350" width="640" font-family="sans-serif" font-size="13"'
    )
    return "\n".join([f"<svg {style}>", *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help="the datasets' folder")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--keep", type=Path, help="a folder for the runs and their results, which are not made again")
    parser.add_argument("--plot", type=Path, help="the SVG file to write, such as docs/ap-by-rate.svg")
    parser.add_argument("--threads", help="for each command; by default every core")
    options = parser.parse_args()
    print(
        "| Data | Options | Chosen | Steps | Frames a second | Validation AP | Test AP | Target |\n" + "|---" * 8 + "|"
    )
    results = []
    for name in options.cases:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            kept = (options.keep or Path(scratch)) / f"{name}.json"
            if not (options.data / case.data).exists():
                print(f"| {name} | skipped: give its folder's parent as --data |")
                continue
            if not kept.exists():
                more = ["--threads", options.threads] if options.threads else []
                kept.write_text(
                    json.dumps(asdict(measure(case, options.data, kept.with_suffix(""), Path(scratch), more)))
                )
            results.append(one := Result(**json.loads(kept.read_text()) | {"case": case}))
        test = "" if one.test_ap is None else f"{one.test_ap:.3f}"
        words = f"`--fps {case.fps} --time {case.minutes}m`"
        cells = name, words, f"`{one.model}`, {one.size}", one.steps, f"{one.rate:.0f}", f"{one.validation_ap:.3f}"
        print("|", " | ".join(map(str, (*cells, test, case.target))), "|", flush=True)
    if options.plot:
        options.plot.write_text(plot(results))


if __name__ == "__main__":
    main()
