"""Finds objects with a file from `lanner export --profile fixed`. usage: python detect_opencv.py MODEL.onnx IMAGE

It needs OpenCV 5. OpenCV does not give a file's metadata, so the `onnx` package reads that.
"""

import json
import sys

import cv2
import numpy as np
import onnx


def main() -> None:
    model = onnx.load(sys.argv[1])
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    batch, _, height, width = (side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim)
    network = cv2.dnn.readNetFromONNX(sys.argv[1])

    image = cv2.imread(sys.argv[2], cv2.IMREAD_COLOR_RGB)
    if image is None:
        sys.exit(f"cannot read {sys.argv[2]}")
    stretched = metadata["resize"] == "stretch"
    scale = min(width / image.shape[1], height / image.shape[0])
    size = (width, height) if stretched else (round(image.shape[1] * scale), round(image.shape[0] * scale))
    canvas = np.full((height, width, 3), 114, np.float32)
    canvas[: size[1], : size[0]] = cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    )
    images = np.repeat(canvas.transpose(2, 0, 1)[None], batch, axis=0)
    network.setInput(images)
    boxes, scores, labels, count = network.forward(["boxes", "scores", "labels", "count"])

    classes, thresholds = json.loads(metadata["classes"]), json.loads(metadata["class_thresholds"])
    to_image = np.tile([image.shape[1] / size[0], image.shape[0] / size[1]], 2)
    for box, score, label in list(zip(boxes[0], scores[0], labels[0].astype(int), strict=True))[: int(count.flat[0])]:
        if score >= thresholds[label]:
            print(classes[label], f"{score:.2f}", *np.rint(box * to_image).astype(int))


if __name__ == "__main__":
    main()
