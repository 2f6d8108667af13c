"""Fixed files in int8 beside the same in fp32: AP as `lanner export` gives it, size, and speed in two runtimes."""

import argparse
import statistics
import tempfile
from pathlib import Path

from _harness import CHECKOUT, LANNER, MIB, run, write_dataset
from _table import spread
from prediction import RUNTIMES, client_milliseconds

MODELS = ("yolov6-n", "quick", "live")
PRECISIONS = ("fp32", "int8")


def row(trained: Path, images: list[Path], scratch: Path) -> str:
    files = [scratch / f"{precision}.onnx" for precision in PRECISIONS]
    reports = [
        run(LANNER, "export", trained, "--out", file, "--profile", "fixed", "--precision", file.stem, "--json")[0]
        for file in files
    ]
    reduction = reports[1]["reduction"]
    cells = [
        trained.name,
        f"{reduction['model_AP']:.3f}, {reduction['AP']:.3f}",
        ", ".join(f"{report['bytes'] / MIB:.1f}" for report in reports),
    ]
    for runtime in RUNTIMES:
        rounds = [[client_milliseconds(runtime, file, images) for file in files] for _ in range(3)]
        medians = " and ".join(f"{statistics.median(times):.3g}" for times in zip(*rounds, strict=True))
        cells.append(f"{spread([full / reduced for full, reduced in rounds])}; {medians} ms")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data" / "bccd")
    parser.add_argument("--runs", type=Path, nargs="+", help="by default, each model trains on the data for 2m")
    options = parser.parse_args()
    if not options.runs and not options.data.exists():
        print("skipped: give a dataset as --data, or finished runs as --runs")
        return
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        photos = write_dataset(scratch / "photos", [(640, 480, 8)] * 24, grain=True)
        speeds = " | ".join(f"Times as fast in {runtime}" for runtime in RUNTIMES)
        print(f"| Run | AP: fp32, int8 | MiB | {speeds} |\n|---|---|---|---|---|")
        for folder in options.runs or [scratch / model for model in MODELS]:
            if not options.runs:
                run(LANNER, "train", options.data, "--out", folder, "--model", folder.name, "--time", "2m", "--json")
            print(row(folder, sorted((photos / "val" / "images").iterdir()), scratch), flush=True)


if __name__ == "__main__":
    main()
