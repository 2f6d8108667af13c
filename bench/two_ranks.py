"""A step on two ranks of one thread, beside one such rank."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _harness import LANNER, run, write_dataset
from _table import Row, faster, print_table


def rows() -> Iterator[Row]:
    seconds: dict[str, list[float]] = {"cpu,cpu": [], "cpu": []}
    with tempfile.TemporaryDirectory() as scratch:
        data, out = write_dataset(Path(scratch, "data"), [(640, 480, 8)] * 16), Path(scratch, "run")
        options = (
            "--model",
            "faster-rcnn-lite",
            "--batch",
            8,
            "--steps",
            5,
            "--threads",
            1,
            "--workers",
            0,
            "--eval-every",
            0,
        )
        for _ in range(3):
            for device, times in seconds.items():
                times.append(
                    run(LANNER, "train", data, "--out", out, *options, "--device", device, "--json")[0]["step_seconds"]
                )
                shutil.rmtree(out)
    yield faster("`faster-rcnn-lite` step, batch 8, two ranks", "one rank", seconds["cpu,cpu"], seconds["cpu"], "1.7")


if __name__ == "__main__":
    print_table(rows())
