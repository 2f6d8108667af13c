"""Ultralytics' side of yolo_accuracy.py: DATA SIZE MINUTES THREADS FOLDER. Prints its detections on `val`."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Any


def results_after_training(start: str, data: Path, size: int, minutes: float, threads: int, folder: Path) -> Any:
    """On `val`. `start` is a .pt file, or the name of a .yaml file for a start from scratch."""
    # It reads these as it is imported. Without a font of this name, it would download one.
    settings = folder / "settings" / "Ultralytics"
    settings.mkdir(parents=True)
    (settings / "Arial.ttf").touch()
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_CONFIG_DIR=str(settings.parent),
        OMP_NUM_THREADS=str(threads),
    )
    import torch
    from ultralytics import YOLO

    model = YOLO(start)
    # Left alone, it keeps one core idle.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
    options = {"imgsz": size, "device": "cpu", "project": str(folder)}
    model.train(
        data=data / "data.yaml",
        time=minutes / 60,
        batch=8,
        pretrained=start.endswith(".pt"),
        val=False,
        plots=False,
        **options,
    )
    return model.predict(data / "images" / "val", conf=0.001, **options)


def detections(data: Path, size: int, minutes: float, threads: int, folder: Path) -> list[dict[str, Any]]:
    return [
        {"file": result.path, "class": result.names[int(kind)], "score": score, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for result in results_after_training("yolo11n.yaml", data, size, minutes, threads, folder)
        for x1, y1, x2, y2, score, kind in result.boxes.data.tolist()
    ]


def main(data: str, size: str, minutes: str, threads: str, folder: str) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        found = detections(Path(data), int(size), float(minutes), int(threads), Path(folder))
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
