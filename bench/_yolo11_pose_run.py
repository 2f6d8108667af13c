"""Ultralytics' side of pose_accuracy.py: MODEL DATA SIZE MINUTES THREADS FOLDER. Prints its detections on `val`."""

import contextlib
import json
import math
import sys
from pathlib import Path
from typing import Any

from _yolo11_run import results_after_training


def rows_of(result: Any) -> list[dict[str, Any]]:
    if result.obb is not None:
        found = [
            (kind, score, {"obb": [x, y, w, h, math.degrees(radians)]})
            for x, y, w, h, radians, score, kind in result.obb.data.tolist()
        ]
    else:
        found = [
            (kind, score, {"bbox": [x1, y1, x2 - x1, y2 - y1], "keypoints": points.flatten().tolist()})
            for (x1, y1, x2, y2, score, kind), points in zip(
                result.boxes.data.tolist(), result.keypoints.data, strict=True
            )
        ]
    return [
        {"file": Path(result.path).name, "class": result.names[int(kind)], "score": score} | shape
        for kind, score, shape in found
    ]


def main(start: str, data: str, size: str, minutes: str, threads: str, folder: str) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        results = results_after_training(start, Path(data), int(size), float(minutes), int(threads), Path(folder))
    print(json.dumps([row for result in results for row in rows_of(result)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
