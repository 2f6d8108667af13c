"""What TensorRT 10's ONNX parser takes, after docs/operators.md in github.com/onnx/onnx-tensorrt.

Only the operators that Lanner's fixed files use are listed, so a new one fails until it has been looked up.
"""

import onnx
from onnx import TensorProto, helper, numpy_helper

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
ANY = NUMBERS | {TensorProto.BOOL}
OPERATORS_BY_TYPES = (
    (
        FLOATS,
        "AveragePool Ceil Clip Conv ConvTranspose Cos Erf Exp Floor Gemm InstanceNormalization Log MatMul MaxPool",
    ),
    (FLOATS, "Atan LayerNormalization Pow QuantizeLinear Reciprocal Resize RoiAlign Round Sigmoid Sin Softmax Sqrt"),
    (NUMBERS, "Abs Add ArgMax Div Equal Greater Less Max Min Mul Neg Pad Relu Sub TopK"),
    (NUMBERS, "ReduceMax ReduceMean ReduceMin ReduceSum"),
    (ANY, "Cast Concat Expand Flatten Gather GatherElements Identity Reshape"),
    (
        ANY,
        "Slice Squeeze Tile Transpose Unsqueeze Where",
    ),
    ({TensorProto.BOOL}, "And Not Or"),
    ({TensorProto.INT8}, "DequantizeLinear"),
)
TYPES = {name: types for types, names in OPERATORS_BY_TYPES for name in names.split()}
# These inputs must be stored in the file.
CONSTANT_FROM = {"Slice": 1, "TopK": 1, "Unsqueeze": 1, "Squeeze": 1, "Pad": 1, "Reshape": 1, "Resize": 1}
COORDINATES = {b"half_pixel", b"pytorch_half_pixel", b"tf_half_pixel_for_nn", b"asymmetric", b"align_corners"}


def objections(file):
    model = onnx.shape_inference.infer_shapes(onnx.load(file), strict_mode=True, data_prop=True)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    values = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types = {name: own.elem_type for name, own in values.items()} | {
        name: own.data_type for name, own in stored.items()
    }
    found = set() if 9 <= model.opset_import[0].version <= 20 else {"the opset"}
    for node in graph.node:
        kind = node.op_type
        settings = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        constants = [numpy_helper.to_array(stored[name]) if name in stored else None for name in node.input]
        rules = {
            "its type": types[node.input[kind == "Where"]] in TYPES.get(kind, ()),
            "a varying shape": all(
                values[name].HasField("shape") and all(side.HasField("dim_value") for side in values[name].shape.dim)
                for name in node.output
            ),
            "over 8 dimensions": all(len(values[name].shape.dim) <= 8 for name in node.output),
            "a computed input": all(name in stored for name in node.input[CONSTANT_FROM.get(kind, 99) :] if name),
            "its K": kind != "TopK"
            or (constants[1] is not None and constants[1].item() < 3840 and settings.get("sorted", 1)),
            "its zero point": "uantizeLinear" not in kind or (not constants[2].any() and constants[2].dtype == "int8"),
            "its dilations": "Pool" not in kind or set(settings.get("dilations", [1])) == {1},
            "its mode": kind != "Resize"
            or (
                settings.get("mode") != b"cubic"
                and settings.get("coordinate_transformation_mode", b"half_pixel") in COORDINATES
            ),
        }
        found |= {f"{kind}: {rule}" for rule, holds in rules.items() if not holds}
    return found
