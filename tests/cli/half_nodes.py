"""Runs an ONNX file as if every node were in fp16: each float that it stores or computes is rounded to that."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


class HalfSession:
    """Within a node, sums stay in fp32, as a GPU's matrix products and norms keep them."""

    def __init__(self, file: Path) -> None:
        model = onnx.shape_inference.infer_shapes(onnx.load(file), strict_mode=True)
        graph = model.graph
        values = (*graph.input, *graph.value_info, *graph.output)
        floats = {value.name for value in values if value.type.tensor_type.elem_type == TensorProto.FLOAT}
        self.names = [output.name for output in graph.output]
        self.faults: list[str] = []  # each constant or node that has overflowed or given NaN, in order
        self.watched: list[str] = []
        for tensor in graph.initializer:
            if tensor.data_type == TensorProto.FLOAT:
                with np.errstate(over="ignore"):
                    rounded = numpy_helper.to_array(tensor).astype(np.float16).astype(np.float32)
                self.faults += [] if np.isfinite(rounded).all() else [tensor.name]
                tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        nodes = []
        for node in graph.node:
            nodes.append(node)
            if (name := node.output[0]) not in floats:
                continue
            node.output[0] = f"{name}.exact"
            self.watched.append(node.name)
            nodes += [
                helper.make_node("Cast", [f"{name}.exact"], [f"{name}.half"], to=TensorProto.FLOAT16),
                helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT),
            ]
            for value in (f"{name}.exact", name):
                nodes.append(helper.make_node("ReduceSum", [value], [f"{value}.sum"], keepdims=0))
                graph.output.append(helper.make_tensor_value_info(f"{value}.sum", TensorProto.FLOAT, []))
        rounding = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
        model = helper.make_model(rounding, ir_version=model.ir_version, opset_imports=model.opset_import)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        results = self.session.run(None, {"images": pixels.astype(np.float16).astype(np.float32)})
        exact, rounded = np.array(results[len(self.names) :]).reshape(-1, 2).T
        is_faulty = np.isnan(rounded) | (np.isfinite(exact) & np.isinf(rounded))
        self.faults += [self.watched[index] for index in np.flatnonzero(is_faulty)]
        return dict(zip(self.names, results, strict=False))
