"""A `live` step beside the same network in PyTorch, and its `predict` beside its own export."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _harness import CHECKOUT, KEEP_MEMORY, LANNER, THREADS, run, write_dataset
from _table import Row, faster, print_table
from prediction import RUNTIMES, client_milliseconds


def step_row(folder: Path) -> Row:
    """8 crops of 256 pixels, with a teacher's features. Lanner's step includes loading them."""
    data = write_dataset(folder / "data", [(640, 480, 24)] * 16, grain=True)
    options = (
        "--model",
        "live",
        "--size",
        512,
        "--crops",
        "square",
        "--steps",
        40,
        "--eval-every",
        0,
        "--device",
        "cpu",
    )
    environment = [f"{name}={value}" for name, value in KEEP_MEMORY.items()]
    ours, theirs = [], []
    for index in range(3):
        ours.append(run(LANNER, "train", data, "--out", folder / str(index), *options, "--json")[0]["step_seconds"])
        theirs.append(
            run("env", *environment, sys.executable, Path(__file__).with_name("_plain_live_step.py"), THREADS)[0]
        )
    return faster("a `live` step", "the same network in PyTorch, at its best", ours, theirs, "2.5")


def prediction_rows(trained: Path, images: list[Path], folder: Path) -> Iterator[Row]:
    """It needs a trained model, since `predict` refines only the candidates that may become rows."""
    run(LANNER, "export", trained, "--out", folder / "model.onnx", "--profile", "fixed", "--json")
    words = ("predict", trained, *images, "--out", folder / "found", "--no-pictures", "--device", "cpu", "--json")
    times: dict[str, list[float]] = {side: [] for side in ("Lanner", *RUNTIMES)}
    for _ in range(3):
        times["Lanner"].append(run(LANNER, *words)[0]["milliseconds_per_image"])
        for runtime in RUNTIMES:
            times[runtime].append(client_milliseconds(runtime, folder / "model.onnx", images))
    for runtime in RUNTIMES:
        yield faster(
            "`predict`, `live`, an image", f"its export in {runtime}", times["Lanner"], times[runtime], "1.3", "ms"
        )


def rows(data: Path, trained: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield step_row(folder)
        if not data.exists():
            return print("`predict` is skipped: give a dataset of JPEG files of one size as --data")
        if trained is None:
            run(LANNER, "train", data, "--out", trained := folder / "run", "--model", "live", "--time", "2m", "--json")
        yield from prediction_rows(trained, sorted(data.rglob("*.jpg"))[:200], folder)
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data" / "bccd")
    parser.add_argument("--run", type=Path, help="a finished run on that data; by default one is trained for 2m")
    options = parser.parse_args()
    print_table(rows(options.data, options.run))
