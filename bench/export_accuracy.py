"""AP of exported files in Python's onnxruntime, scored by pycocotools, beside `lanner eval` on the models themselves.

The validation images are stretched to a landscape and to a portrait shape, and each set gets a blank image. The target
is a gap within 0.005.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from _harness import CHECKOUT, LANNER, run
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

MODELS = ["faster-rcnn-lite", "mask-rcnn-lite", "solov2-lite", "condinst-lite", "yolov6-n"]
SHAPES = {"landscape": (640, 480), "portrait": (430, 640)}


def stretched(data: Path, size: tuple[int, int], folder: Path) -> Path:
    """A COCO copy. YOLO's labels are shares of the image, so in that form they need no change."""
    run(LANNER, "convert", data, "--to", "yolo", "--out", folder / "yolo", "--json")
    images = [file for file in folder.glob("yolo/**/*.jpg") if "val" in file.relative_to(folder).parts]
    for file in images:
        picture = Image.open(file).resize(size)
        file.unlink()  # it may be a link to the user's own
        picture.save(file, quality=95)
    Image.new("RGB", size).save(images[0].with_name("blank.jpg"))
    run(LANNER, "convert", folder / "yolo", "--to", "coco", "--out", folder / "coco", "--json")
    return folder / "coco"


def pasted(probabilities: Any, box: Any, size: tuple[int, int]) -> Any:
    """Samples the map, bilinearly, at the centre of each pixel inside the box."""
    cells = np.arange(len(probabilities))
    weights = []
    for low, high, pixels in zip(box[:2], box[2:], size, strict=True):
        shares = (np.arange(pixels)[:, None] + 0.5 - low) / max(high - low, 1e-6)
        places = np.clip(shares * len(cells) - 0.5, 0, cells[-1])
        weights.append(np.maximum(0, 1 - np.abs(places - cells)) * ((shares >= 0) & (shares < 1)))
    return rle.encode(np.asfortranarray(weights[1] @ probabilities @ weights[0].T > 0.5))


def file_ap(file: Path, data: Path) -> dict[str, float]:
    session = onnxruntime.InferenceSession(file)
    truth = COCO(data / "annotations" / "instances_val.json")
    ids = {one["name"]: one["id"] for one in truth.dataset["categories"]}
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    results: dict[str, list[dict[str, Any]]] = {}
    for image in truth.dataset["images"]:
        picture = Image.open(data / "val" / image["file_name"]).convert("RGB")
        boxes, labels, scores, *masks = session.run(None, {"image": np.asarray(picture)})
        for row, box in enumerate(boxes):
            found = {"image_id": image["id"], "category_id": ids[classes[labels[row]]], "score": float(scores[row])}
            results.setdefault("bbox", []).append(found | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]})
            if masks:
                results.setdefault("segm", []).append(
                    found | {"segmentation": pasted(masks[0][row], box, picture.size)}
                )
    figures = {}
    for kind, found_objects in results.items():
        evaluation = COCOeval(truth, truth.loadRes(found_objects), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        figures[kind] = float(evaluation.stats[0])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared" / "data" / "potholes")
    parser.add_argument(
        "--runs", type=Path, nargs="+", help="trained on that data; by default, each family trains for 3m"
    )
    options = parser.parse_args()
    if not options.data.exists():
        print("skipped: give a dataset of JPEGs with outlines as --data")
        return
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        sets = {shape: stretched(options.data, size, scratch / shape) for shape, size in SHAPES.items()}
        for folder in options.runs or [scratch / model for model in MODELS]:
            if not options.runs:
                run(LANNER, "train", options.data, "--out", folder, "--model", folder.name, "--time", "3m", "--json")
            run(LANNER, "export", folder, "--out", scratch / "model.onnx", "--row-per-class", "--json")
            for shape, data in sets.items():
                own = run(LANNER, "eval", folder, data, "--json")[0]["metrics"]
                with contextlib.redirect_stdout(io.StringIO()):
                    exported = file_ap(scratch / "model.onnx", data)
                for kind, ap in exported.items():
                    gap = ap - own[kind]["AP"]
                    print(f"{folder.name} {shape} {kind}: model {own[kind]['AP']:.4f}, file {gap:+.4f}")


if __name__ == "__main__":
    main()
