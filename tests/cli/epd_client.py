"""What easy_perception_deployment does with a model and a camera frame. It runs under Python 3.7 too."""

import cv2
import numpy as np


def detect(session, label_file, bgr):
    """Gives a name, a box and a mask or None for each object."""
    with open(label_file, newline="\n", encoding="utf-8") as lines:
        names = lines.read().split("\n")
    height, width = bgr.shape[:2]
    ratio = np.float32(800) / np.float32(min(width, height))
    size = int(ratio * np.float32(width)), int(ratio * np.float32(height))
    planes = (cv2.resize(bgr, size) - np.float32([102.9801, 115.9465, 122.7717])).transpose(2, 0, 1)
    planes = np.pad(planes, [(0, 0), (0, -size[1] % 32), (0, -size[0] % 32)])
    (only_input,) = session.get_inputs()
    boxes, labels, scores, *maps = session.run(None, {only_input.name: planes})
    assert (labels.dtype, labels.ndim, boxes.shape[1:]) == (np.int64, 1, (4,))
    assert [one.shape[1:] for one in maps] in ([], [(1, 28, 28)])

    found = []
    for row in np.flatnonzero(scores > 0.5):
        x1, y1, x2, y2 = (boxes[row] / ratio).astype(int)
        x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        mask = None
        if maps:
            mask = np.zeros((height, width), bool)
            mask[y1:y2, x1:x2] = cv2.resize(maps[0][row, 0], (x2 - x1, y2 - y1)) > 0.5
        found.append((names[labels[row]], (x1, y1, x2, y2), mask))
    return found
