"""The tracker's IDF1 beside supervision's ByteTrack, on the same seeded detections. usage: tracking.py [SEEDS]"""

import os
import sys

import _test_helpers  # noqa: F401
import numpy as np
from _harness import CHECKOUT
from tracked_scenes import SCENES, scores_on


def main(seeds: int) -> None:
    print("| Scene | Lanner | supervision | supervision, from 0.5 |\n|---|---|---|---|")
    for name, scene in SCENES.items():
        means = np.mean([scores_on(scene, seed) for seed in range(seeds)], 0)
        print(f"| {name} | " + " | ".join(f"{mean:.3f}" for mean in means) + " |", flush=True)


if __name__ == "__main__":
    if not sys.prefix.endswith("pypi"):
        os.execv(python := CHECKOUT / ".toolchain" / "pypi" / "bin" / "python", [str(python), *sys.argv])
    sys.path.append(str(CHECKOUT / "build" / "python"))
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
