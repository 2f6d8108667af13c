"""usage: other_runtimes.py MODEL.onnx INPUT.npy RUNTIME...    Writes RUNTIME.npz, or RUNTIME.txt with its refusal."""

import sys
from pathlib import Path

import numpy as np
import onnx


def in_openvino(file, pixels, names):
    import openvino

    outputs = openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(pixels)
    return [outputs[name] for name in names]


def in_opencv(file, pixels, names):
    import cv2

    network = cv2.dnn.readNetFromONNX(file)
    network.setInput(pixels)
    return network.forward(names)


if __name__ == "__main__":
    file, pixels = sys.argv[1], np.load(sys.argv[2])
    names = [output.name for output in onnx.load(file).graph.output]
    for runtime in sys.argv[3:]:
        try:
            outputs = {"openvino": in_openvino, "opencv": in_opencv}[runtime](file, pixels, names)
            np.savez(runtime, **dict(zip(names, outputs, strict=True)))
        except Exception as error:
            Path(f"{runtime}.txt").write_text(str(error))
