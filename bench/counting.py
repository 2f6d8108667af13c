"""Counts objects that slide past a window, beside what `predict` finds in the same pictures as they stand.

Validation pictures are joined side by side, and filmed as they move by a share of the median object's width a frame.
Lanner's tracker, and supervision's ByteTrack with its LineZone, get the same rows of a trained model.
"""

import argparse
import dataclasses
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from _harness import CHECKOUT, LANNER, run
from numpy.typing import NDArray

FFMPEG = CHECKOUT / ".toolchain" / "build" / "bin" / "ffmpeg"
RATE = 25
SHARES = 0.05, 0.25, 0.8
TRAINING_TIMES = {"bccd": "3m", "aquarium": "5m"}


def pictures_of(data: Path, count: int, first: int) -> list[Any]:
    """Labelled validation pictures of the commonest size, spread over all of those."""
    import lanner

    pictures = list(lanner.Dataset(data)["val"])
    sizes = [(one.source.width, one.source.height) for one in pictures if one.source]
    usual = [one for one, size in zip(pictures, sizes, strict=True) if size == Counter(sizes).most_common(1)[0][0]]
    return usual[first :: len(usual) // count][:count]


def film(pictures: list[NDArray[np.uint8]], step: float, file: Path) -> None:
    """From an empty window until the last picture has passed its middle."""
    height, width, _ = pictures[0].shape
    blank = np.full_like(pictures[0], 114)
    strip = np.hstack([blank, *pictures, blank])
    source = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(RATE), "-i", "-"
    words = [str(FFMPEG), "-v", "error", "-y", *source, "-crf", "12", "-preset", "veryfast", str(file)]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        for left in np.arange(0, strip.shape[1] - 1.25 * width, step).round().astype(int):
            encoder.stdin.write(strip[:, left : left + width].tobytes())


def rows_of(model: Any, video: Path) -> list[Any]:
    """Each frame's detections, the doubtful ones too. They are kept beside the video."""
    if not (kept := video.with_suffix(".pickle")).exists():
        frames = [
            dataclasses.replace(found, source=dataclasses.replace(found.source, _kept=None))
            for found in model.stream(video, threshold=0.1)
        ]
        kept.write_bytes(pickle.dumps(frames))
    return list(pickle.loads(kept.read_bytes()))


def lanners_counts(frames: list[Any], thresholds: dict[str, float], line: tuple[int, ...]) -> tuple[int, int]:
    """Crossings, and tracks."""
    import lanner

    tracker = lanner.Tracker(thresholds, RATE, line=line)
    last = [tracker.update(found) for found in frames][-1]
    return sum(map(sum, (last.crossings or {}).values())), sum((last.counts or {}).values())


def supervisions_count(frames: list[Any], line: tuple[int, ...], threshold: float, by_centre: bool) -> int:
    import supervision

    # It starts a track at 0.1 above the figure that it is given.
    tracker = supervision.ByteTrack(track_activation_threshold=threshold - 0.1, frame_rate=RATE)
    anchors = {"triggering_anchors": [supervision.Position.CENTER]} if by_centre else {}
    zone = supervision.LineZone(supervision.Point(*line[:2]), supervision.Point(*line[2:]), **anchors)
    for found in frames:
        zone.trigger(tracker.update_with_detections(found.to_supervision()))
    return int(zone.in_count + zone.out_count)


def measure(name: str, options: argparse.Namespace, folder: Path) -> None:
    import lanner

    data = options.data / name
    run(LANNER, "train", data, "--out", folder / name, "--time", TRAINING_TIMES[name], "--json")
    model = lanner.load(folder / name)
    labelled = pictures_of(data, options.pictures, options.first)
    pictures = [one.source.pixels() for one in labelled]
    still = sum(map(len, model.predict(pictures)))
    object_width = np.median(np.concatenate([one.boxes[:, 2] - one.boxes[:, 0] for one in labelled]))
    height, width, _ = pictures[0].shape
    line = width // 2, 0, width // 2, height
    for share in options.shares:
        video = folder / f"{name}-{options.first}-{options.pictures}-{share}.mp4"
        if not video.exists():
            film(pictures, share * object_width, video)
        frames = rows_of(model, video)
        crossings, tracks = lanners_counts(frames, model.class_thresholds, line)
        if share == SHARES[-1]:
            words = "--out", folder / "found", "--line", ",".join(map(str, line)), "--json"
            report = run(LANNER, "predict", folder / name, video, *words)[0]
            assert sum(map(sum, report["crossings"].values())) == crossings, "the command counts otherwise"
        peers = [supervisions_count(frames, line, *way) for way in ((0.35, False), (model.threshold, True))]
        cells = name, f"{share:.0%}", still, crossings, tracks, *peers
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help="the datasets' folder")
    parser.add_argument("--names", nargs="+", choices=TRAINING_TIMES, default=list(TRAINING_TIMES))
    parser.add_argument("--pictures", type=int, default=8)
    parser.add_argument("--first", type=int, default=1, help="0 takes the pictures that the tracker was tuned on")
    parser.add_argument("--shares", type=float, nargs="+", default=SHARES)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the runs, videos and rows for the next time")
    options = parser.parse_args()
    print("| Data | Step | Still | Crossings | Tracks | supervision | with our threshold and centres |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            if (options.data / name).exists():
                measure(name, options, options.keep or Path(scratch))
            else:
                print(f"| {name} | skipped: give its folder's parent as --data | | | | | |")


if __name__ == "__main__":
    if not sys.prefix.endswith("pypi"):
        os.execv(python := CHECKOUT / ".toolchain" / "pypi" / "bin" / "python", [str(python), *sys.argv])
    sys.path.append(str(CHECKOUT / "build" / "python"))
    main()
