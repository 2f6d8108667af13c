"""Finds objects with a file that `lanner export` wrote. usage: python detect.py MODEL.onnx IMAGE"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    classes, thresholds = json.loads(metadata["classes"]), np.array(json.loads(metadata["class_thresholds"]))
    image = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
    boxes, labels, scores, *masks = session.run(None, {"image": np.asarray(image)})

    for row in np.flatnonzero(scores >= thresholds[labels]):
        x1, y1, x2, y2 = np.rint(boxes[row]).astype(int)
        line = f"{classes[labels[row]]} {scores[row]:.2f} {x1} {y1} {x2} {y2}"
        if masks:
            # A mask covers its box: stretch it over that, and cut it at a half.
            size = max(x2 - x1, 1), max(y2 - y1, 1)
            inside = np.asarray(Image.fromarray(masks[0][row]).resize(size, Image.Resampling.BILINEAR)) > 0.5
            line += f", {inside.sum()} pixels"
        print(line)


if __name__ == "__main__":
    main()
