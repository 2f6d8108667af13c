#include <ATen/ops/arange.h>
#include <ATen/ops/scalar_tensor.h>

#include <numbers>
#include <numeric>
#include <span>

#include "lanner/export/recorder.h"
#include "lanner/ops/execution.h"

namespace lanner::exporting {
namespace {

using Values = std::vector<Value>;

/// Cuts each dimension along which a constant does not vary to one, for the runtime to broadcast.
Tensor without_repeats(Tensor constant, int64_t dimensions) {
  for (int64_t axis = 0; axis < dimensions; ++axis) {
    if (const Tensor first = constant.narrow(axis, 0, 1); first.expand_as(constant).equal(constant)) constant = first;
  }
  return constant;
}

/// A tensor or a number, in this type.
Value operand(const Call& call, size_t index, at::ScalarType type) {
  if (!call.arguments.at(index).isTensor()) {
    return call.graph.constant(at::scalar_tensor(call.arguments[index].toScalar(), type));
  }
  const Tensor tensor = call.tensor(index);
  if (const auto value = call.value_of(tensor))
    return tensor.scalar_type() == type ? *value : call.graph.cast(*value, type);
  const bool other_gives_shape =
      index < 2 && call.arguments[1 - index].isTensor() && call.tensor(1 - index).sizes() == call.results[0].sizes();
  return call.graph.constant(without_repeats(tensor, other_gives_shape ? tensor.dim() : 0).to(type));
}

/// The type in which a call's first `count` arguments are compared or reduced. Old runtimes do that only in floats,
/// which hold whole numbers up to 2^24. A fixed graph may run in fp16, where those end at 2,048, so there they stay
/// whole.
at::ScalarType working_type(const Call& call, size_t count) {
  const auto is_whole = [](const c10::IValue& one) {
    return one.isTensor() ? !one.toTensor().is_floating_point() : one.isInt();
  };
  const bool stays =
      call.graph.has_fixed_shapes && std::ranges::all_of(std::span(call.arguments).first(count), is_whole);
  return stays ? at::kLong : at::kFloat;
}

Value as_result(const Call& call, Value value, at::ScalarType type) {
  const at::ScalarType wanted = call.results[0].scalar_type();
  return type == wanted ? value : call.graph.cast(value, wanted);
}

Rule unary(const char* type) {
  return [type](const Call& call) { return Values{call.graph.add(type, {call.input()})}; };
}

/// Whole numbers that are divided are never negative, so ONNX's division rounds them down.
Rule binary(const char* type) {
  return [type](const Call& call) {
    const at::ScalarType result = call.results[0].scalar_type();
    const c10::IValue last = call.arguments.size() > 2 ? call.arguments[2] : c10::IValue(1);
    TORCH_CHECK(last.isString() ? result == at::kLong : last.toScalar().equal(1), "no rule for this form of ", type);
    return Values{call.graph.add(type, {operand(call, 0, result), operand(call, 1, result)})};
  };
}

Rule comparison(const char* type, bool negated = false) {
  return [=](const Call& call) {
    const at::ScalarType own = working_type(call, 2);
    const Value result = call.graph.add(type, {operand(call, 0, own), operand(call, 1, own)});
    return Values{negated ? call.graph.add("Not", {result}) : result};
  };
}

/// Applies each of `types` with the next argument.
Rule bounds(const std::vector<std::string>& types) {
  return [types](const Call& call) {
    Graph& graph = call.graph;
    const at::ScalarType own = working_type(call, 1 + types.size());
    Value value = operand(call, 0, own);
    for (size_t i = 0; i < types.size(); ++i) {
      const Value bound = operand(call, i + 1, own);
      // Opset 11 has Max and Min only of floats.
      value =
          own == at::kFloat
              ? graph.add(types[i], {value, bound})
              : graph.add("Where", {graph.add(types[i] == "Max" ? "Less" : "Greater", {value, bound}), bound, value});
    }
    return Values{as_result(call, value, own)};
  };
}

Rule reduction(const char* type) {
  return [type](const Call& call) {
    Ints axes = call.arguments.at(1).toIntVector();
    for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, call.tensor(0).dim());
    const Attributes attributes{{"axes", axes}, {"keepdims", call.arguments.at(2).toBool() ? 1 : 0}};
    const at::ScalarType own = working_type(call, 1);
    return Values{as_result(call, call.graph.add(type, {operand(call, 0, own)}, attributes), own)};
  };
}

/// Of the arguments from `first` on. Any before is added.
Rule product(size_t first) {
  return [first](const Call& call) {
    const auto factor = [&](size_t index) {
      const Tensor tensor = call.tensor(index);
      return call.value_of(tensor) ? call.input(index) : call.graph.constant(without_repeats(tensor, tensor.dim() - 2));
    };
    const Value result = call.graph.add("MatMul", {factor(first), factor(first + 1)});
    return Values{first == 0 ? result : call.graph.add("Add", {result, call.input()})};
  };
}

Rule joining(bool on_new_axis) {
  return [on_new_axis](const Call& call) {
    const int64_t axis = c10::maybe_wrap_dim(call.integer(1), call.results[0].dim());
    Values parts;
    for (const Tensor& part : call.arguments[0].toTensorVector()) {
      parts.push_back(on_new_axis ? call.graph.unsqueeze(call.value(part), axis) : call.value(part));
    }
    return Values{call.graph.concat(parts, axis)};
  };
}

Values lower_reshape(const Call& call) { return {call.graph.reshape(call.input(), call.shape())}; }

Values lower_conversion(const Call& call) { return {operand(call, 0, call.results[0].scalar_type())}; }

Values lower_split(const Call& call) {
  const int64_t axis = call.axis(2);
  Values parts;
  int64_t start = 0;
  for (const Tensor& part : call.results) {
    parts.push_back(call.graph.slice(call.input(), axis, start, start + part.size(axis)));
    start += part.size(axis);
  }
  return parts;
}

/// For narrow and slice, whose start follows their axis.
Values lower_range(const Call& call, int64_t step) {
  const int64_t axis = call.axis(1);
  const int64_t start = c10::maybe_wrap_dim(call.integer(2), call.tensor(0).size(axis));
  return {call.graph.slice(call.input(), axis, start, start + (call.shape()[axis] - 1) * step + 1, step)};
}

Values lower_movedim(const Call& call) {
  Ints order(call.tensor(0).dim());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + call.axis(1));
  order.insert(order.begin() + call.axis(2), call.axis(1));
  return {call.graph.transpose(call.input(), order)};
}

Values lower_padding(const Call& call) {
  const Ints from_last = call.arguments[1].toIntVector();
  const int64_t rank = call.tensor(0).dim();
  Ints pads(2 * rank);
  for (int64_t i = 0; i < std::ssize(from_last); ++i) pads[i % 2 * rank + rank - 1 - i / 2] = from_last[i];
  return {call.graph.add("Pad", {call.input(), call.graph.ints(pads), operand(call, 2, at::kFloat)})};
}

Values lower_max_pool(const Call& call) {
  const auto repeated = [&](size_t index, size_t count) {
    return Ints(count, call.arguments[index].toIntVector().at(0));
  };
  return {call.graph.add("MaxPool", {call.input()},
                         {{"kernel_shape", repeated(1, 2)}, {"strides", repeated(2, 2)}, {"pads", repeated(3, 4)}})};
}

Values lower_upsampling(const Call& call) {
  const auto scale = [&](int64_t axis) {
    return static_cast<float>(call.shape()[axis]) / static_cast<float>(call.tensor(0).size(axis));
  };
  return {call.graph.add(
      "Resize", {call.input(), call.graph.floats({}), call.graph.floats({1, 1, scale(2), scale(3)})},
      {{"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
}

Values lower_remainder(const Call& call) {
  const Value divisor = operand(call, 1, at::kLong);
  const Value whole = call.graph.add("Mul", {call.graph.add("Div", {call.input(), divisor}), divisor});
  return {call.graph.add("Sub", {call.input(), whole})};
}

Values lower_masked_fill(const Call& call) {
  return {call.graph.add("Where", {call.input(1), operand(call, 2, call.results[0].scalar_type()), call.input()})};
}

Values lower_topk(const Call& call) {
  TORCH_CHECK(!call.graph.has_fixed_shapes || call.integer(1) <= most_ranked, "a TopK is too long for TensorRT");
  const Value best =
      call.graph.add("TopK", {call.input(), call.graph.ints({call.integer(1)})}, {{"axis", call.axis(2)}});
  return {best, {best.node, 1}};
}

Values lower_softmax(const Call& call) {
  TORCH_CHECK(call.axis(1) == call.tensor(0).dim() - 1, "opset 11 has a softmax only over the last axis");
  return {call.graph.add("Softmax", {call.input()}, {{"axis", call.axis(1)}})};
}

Values lower_diagonal(const Call& call) {
  const int64_t side = call.shape()[0];
  return {call.graph.slice(call.graph.reshape(call.input(), {-1}), 0, 0, side * side, side + 1)};
}

Values lower_flip(const Call& call) {
  const int64_t axis = call.arguments[1].toIntVector().at(0);
  return {
      call.graph.gather(call.input(), axis, call.graph.constant(at::arange(call.shape()[axis], at::kLong).flip(0)))};
}

Values lower_unsqueeze(const Call& call) {
  return {call.graph.unsqueeze(call.input(), c10::maybe_wrap_dim(call.integer(1), call.results[0].dim()))};
}

Values lower_log2(const Call& call) {
  return {call.graph.add("Mul", {call.graph.add("Log", {call.input()}), call.graph.number(std::numbers::log2e)})};
}

/// The form that ONNX Runtime fuses. In fp16 its squares would overflow from 256 on.
Value spelled_out_norm(const Call& call) {
  Graph& graph = call.graph;
  const auto mean = [&](Value value) { return graph.add("ReduceMean", {value}, {{"axes", Ints{-1}}}); };
  const Value centred = graph.add("Sub", {call.input(), mean(call.input())});
  const Value variance = mean(graph.add("Pow", {centred, graph.number(2)}));
  const Value deviation = graph.add("Sqrt", {graph.add("Add", {variance, operand(call, 4, at::kFloat)})});
  return graph.add("Div", {centred, deviation});
}

Values lower_layer_norm(const Call& call) {
  Graph& graph = call.graph;
  const auto epsilon = static_cast<float>(call.arguments.at(4).toDouble());
  const bool is_affine = call.arguments[2].isTensor() && call.tensor(2).defined();
  if (graph.has_layer_norm) {
    const auto filled = [&](float value) { return graph.floats(std::vector(call.shape().back(), value)); };
    return {graph.add("LayerNormalization",
                      {call.input(), is_affine ? call.input(2) : filled(1), is_affine ? call.input(3) : filled(0)},
                      {{"axis", -1}, {"epsilon", epsilon}})};
  }
  const auto scaled = [&](Value normalised) {
    return is_affine ? graph.add("Add", {graph.add("Mul", {normalised, call.input(2)}), call.input(3)}) : normalised;
  };
  if (!graph.has_fixed_shapes) return {scaled(spelled_out_norm(call))};
  // Each row is one instance, so the squares never leave the node. Rows get their shape back last, or OpenCV would
  // take this for a GroupNorm.
  const Value rows = graph.reshape(call.input(), {-1, 1, call.shape().back()});
  const Value normalised =
      graph.add("InstanceNormalization", {rows, graph.floats({1}), graph.floats({0})}, {{"epsilon", epsilon}});
  return {graph.reshape(scaled(normalised), call.shape())};
}

Values lower_gelu(const Call& call) {
  Graph& graph = call.graph;
  const Value error = graph.add("Erf", {graph.add("Div", {call.input(), graph.number(std::numbers::sqrt2)})});
  const Value doubled = graph.add("Mul", {call.input(), graph.add("Add", {error, graph.number(1)})});
  return {graph.add("Mul", {doubled, graph.number(0.5)})};
}

/// Of [N, heads, tokens, channels], with no mask.
Values lower_attention(const Call& call) {
  Graph& graph = call.graph;
  const double scale = 1 / std::sqrt(static_cast<double>(call.tensor(0).size(3)));
  const Value queries = graph.add("Mul", {call.input(), graph.number(scale)});
  const Value scores = graph.add("MatMul", {queries, graph.transpose(call.input(1), {0, 1, 3, 2})});
  return {graph.add("MatMul", {graph.add("Softmax", {scores}, {{"axis", 3}}), call.input(2)})};
}

}  // namespace

const Rules& aten_rules() {
  using C = const Call&;
  static const Rules rules{
      {"abs", unary("Abs")},
      {"add", binary("Add")},
      {"addmm", product(1)},
      {"amax", reduction("ReduceMax")},
      {"atan", unary("Atan")},
      {"baddbmm", product(1)},
      {"bmm", product(0)},
      {"cat", joining(false)},
      {"clamp", bounds({"Max", "Min"})},
      {"clamp_max", bounds({"Min"})},
      {"clamp_min", bounds({"Max"})},
      {"constant_pad_nd", lower_padding},
      {"contiguous", lower_conversion},
      {"cos", unary("Cos")},
      {"diagonal", lower_diagonal},
      {"div", binary("Div")},
      {"eq", comparison("Equal")},
      {"exp", unary("Exp")},
      {"expand",
       [](C call) { return Values{call.graph.add("Expand", {call.input(), call.graph.ints(call.shape())})}; }},
      {"flatten", lower_reshape},
      {"flip", lower_flip},
      {"floor", unary("Floor")},
      {"gather",
       [](C call) {
         return Values{call.graph.add("GatherElements", {call.input(), call.input(2)}, {{"axis", call.axis(1)}})};
       }},
      {"ge", comparison("Less", true)},
      {"gelu", lower_gelu},
      {"gt", comparison("Greater")},
      {"index_select", [](C call) { return Values{call.graph.gather(call.input(), call.axis(1), call.input(2))}; }},
      {"layer_norm", lower_layer_norm},
      {"log2", lower_log2},
      {"logical_and", binary("And")},
      {"logical_not", unary("Not")},
      {"logical_or", binary("Or")},
      {"lt", comparison("Less")},
      {"masked_fill", lower_masked_fill},
      {"matmul", product(0)},
      {"max_pool2d", lower_max_pool},
      {"maximum", bounds({"Max"})},
      {"minimum", bounds({"Min"})},
      {"mm", product(0)},
      {"movedim", lower_movedim},
      {"mul", binary("Mul")},
      {"narrow", [](C call) { return lower_range(call, 1); }},
      {"neg", unary("Neg")},
      {"relu", unary("Relu")},
      {"remainder", lower_remainder},
      {"reshape", lower_reshape},
      {"scaled_dot_product_attention", lower_attention},
      {"select",
       [](C call) {
         return Values{call.graph.gather(call.input(), call.axis(1), call.graph.integer(call.integer(2)))};
       }},
      {"sigmoid", unary("Sigmoid")},
      {"silu",
       [](C call) { return Values{call.graph.add("Mul", {call.input(), call.graph.add("Sigmoid", {call.input()})})}; }},
      {"sin", unary("Sin")},
      {"slice", [](C call) { return lower_range(call, call.integer(4)); }},
      {"softmax", lower_softmax},
      {"split", lower_split},
      {"split_with_sizes", lower_split},
      {"sqrt", unary("Sqrt")},
      {"square", [](C call) { return Values{call.graph.add("Mul", {call.input(), call.input()})}; }},
      {"squeeze", lower_reshape},
      {"stack", joining(true)},
      {"sub", binary("Sub")},
      {"sum", reduction("ReduceSum")},
      {"t", [](C call) { return Values{call.graph.transpose(call.input(), {1, 0})}; }},
      {"to", lower_conversion},
      {"topk", lower_topk},
      {"unsqueeze", lower_unsqueeze},
      {"upsample_nearest2d", lower_upsampling},
      {"view", lower_reshape},
  };
  return rules;
}

}  // namespace lanner::exporting
