"""Where each model's step goes, beside its floor: the convolutions' FLOPs over this machine's best matrix-product rate.

A Winograd convolution counts with the products that it really needs, a quarter of the direct ones.
"""

import sys
import tempfile
from pathlib import Path

from _harness import LANNER, run, write_dataset

FULL = (1333, 800, 8), "800x1333", 2
CASES = {
    "faster-rcnn-lite": ((640, 480, 8), "512", 4),
    "faster-rcnn-r50": FULL,
    "mask-rcnn-r50": FULL,
    "solov2-r50": FULL,
    "condinst-r50": FULL,
    "yolov6-n": ((640, 640, 8), "640", 8),
    "live": ((640, 480, 8), "512", 8),
    "live, predicting": ((640, 480, 8), "512", 0),
}

if __name__ == "__main__":
    for model in sys.argv[1:] or CASES:
        image, size, batch = CASES[model]
        with tempfile.TemporaryDirectory() as scratch:
            data = write_dataset(Path(scratch), [image] * max(batch, 2), outlines=True)
            report, _ = run(LANNER.with_name("profile_step"), data, model.split(",")[0], size, batch)
        floor = sum(floor for _, floor in report["operations"].values())
        print(f"{model}: {report['seconds']:.3g} s; floor {floor:.3g} s at {report['rate'] / 1e9:.0f} GFLOP/s")
        for name, (seconds, own_floor) in sorted(report["operations"].items(), key=lambda item: -item[1][0]):
            if seconds > 0.007 * report["seconds"]:
                print(f"  {seconds:7.4f} {f'{own_floor:.4f}' if own_floor else '':>7}  {name[:100]}")
