#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>

#include <cmath>

#include "lanner/export/recorder.h"
#include "lanner/ops/norms.h"

namespace lanner::exporting {
namespace {

/// The arguments of as_one_layer.
Fused layer_of(const Call& call) {
  return {call.tensor(1), call.tensor(2), call.tensor(3), call.tensor(4), call.arguments[5].toBool()};
}

std::vector<Value> finished(const Call& call, Value product) {
  const Fused layer = layer_of(call);
  if (layer.residual.defined()) product = call.graph.add("Add", {product, call.value(layer.residual)});
  return {layer.relu ? call.graph.add("Relu", {product}) : product};
}

Rule convolution(const char* type) {
  return [type](const Call& call) {
    const Fused layer = layer_of(call);
    const int64_t kernel = layer.weight.size(2);
    std::vector inputs{call.input(), call.value(layer.scale.defined() ? layer.weight * layer.scale.view({-1, 1, 1, 1})
                                                                      : layer.weight)};
    if (layer.bias.defined()) inputs.push_back(call.value(layer.bias));
    Attributes attributes{
        {"kernel_shape", Ints(2, kernel)}, {"strides", Ints(2, call.integer(6))}, {"pads", Ints(4, (kernel - 1) / 2)}};
    if (std::string_view(type) == "Conv" && layer.weight.size(1) != call.tensor(0).size(1))
      attributes["group"] = call.tensor(0).size(1) / layer.weight.size(1);
    return finished(call, call.graph.add(type, inputs, attributes));
  };
}

std::vector<Value> lower_linear(const Call& call) {
  const Fused layer = layer_of(call);
  const Value rows = call.graph.add("Flatten", {call.input()});
  return finished(call, call.graph.add("Gemm", {rows, call.value(layer.weight.flatten(1)), call.value(layer.bias)},
                                       {{"transB", 1}}));
}

/// Opset 11 has no GroupNorm, but a group is one instance of an InstanceNormalization.
std::vector<Value> lower_group_norm(const Call& call) {
  Graph& graph = call.graph;
  const Fused layer = layer_of(call);
  const Value normalised =
      graph.add("InstanceNormalization",
                {graph.reshape(call.input(), {0, norm_groups, -1}), graph.floats(std::vector(norm_groups, 1.0F)),
                 graph.floats(std::vector(norm_groups, 0.0F))},
                {{"epsilon", static_cast<float>(group_norm_epsilon)}});
  const Value scaled =
      graph.add("Mul", {graph.reshape(normalised, call.shape()), call.value(layer.weight.view({1, -1, 1, 1}))});
  return finished(call, graph.add("Add", {scaled, call.value(layer.bias.view({1, -1, 1, 1}))}));
}

std::vector<Value> lower_halving_pool(const Call& call) {
  return {call.graph.add("MaxPool", {call.input()},
                         {{"kernel_shape", Ints(2, 3)}, {"strides", Ints(2, 2)}, {"pads", Ints(4, 1)}})};
}

/// For one image. Each group's boxes are moved clear of the others', so that one pass serves them all.
std::vector<Value> lower_nms(const Call& call) {
  constexpr double lowest = -1e30;
  Graph& graph = call.graph;
  const Value boxes = call.input();
  const int64_t limit = call.shape()[1];
  const Value sides = graph.add("Sub", {graph.slice(boxes, 2, 2, 4), graph.slice(boxes, 2, 0, 2)});
  const Value too_small =
      graph.add("Less", {graph.reduce("ReduceMin", sides, {2}), graph.number(call.arguments[5].toDouble())});
  const Value scores = graph.add("Where", {too_small, graph.number(2 * lowest), call.input(1)});
  const Value span =
      graph.add("Sub", {graph.reduce("ReduceMax", boxes, {1, 2}), graph.reduce("ReduceMin", boxes, {1, 2})});
  const Value offsets = graph.add("Mul", {graph.cast(call.input(2), at::kFloat), span});
  const Value chosen = graph.add("NonMaxSuppression",
                                 {graph.add("Add", {boxes, graph.unsqueeze(offsets, 2)}), graph.unsqueeze(scores, 1),
                                  graph.ints({limit}), graph.floats({static_cast<float>(call.arguments[3].toDouble())}),
                                  graph.floats({static_cast<float>(std::max(lowest, call.arguments[4].toDouble()))})});
  const Value padded = graph.concat({chosen, graph.constant(at::full({limit, 3}, -1, at::kLong))});
  return {graph.unsqueeze(graph.gather(graph.slice(padded, 0, 0, limit), 1, graph.integer(2)), 0)};
}

/// The aligned form's regions in terms of the first form, which is all that opset 11 has. That form widens a region
/// to one cell, so a narrower one is widened here, about its middle.
Value shifted_regions(Graph& graph, Value boxes, double cell) {
  const Value low = graph.slice(boxes, 1, 0, 2);
  const Value sides = graph.add("Sub", {graph.slice(boxes, 1, 2, 4), low});
  const Value wide = graph.add("Max", {sides, graph.number(cell)});
  const Value excess = graph.add("Add", {graph.add("Sub", {wide, sides}), graph.number(cell)});
  const Value start = graph.add("Sub", {low, graph.add("Mul", {excess, graph.number(0.5)})});
  return graph.concat({start, graph.add("Add", {start, wide})}, 1);
}

/// For one image. Each level pools its own RoIs and a spare one, since some runtimes fail on none.
std::vector<Value> lower_roi_align(const Call& call) {
  Graph& graph = call.graph;
  const std::vector<Tensor> levels = call.arguments[0].toTensorVector();
  const int64_t rois = call.shape()[0];
  const int64_t bins = call.integer(4);
  const bool aligned = call.arguments[5].toBool();
  const Value boxes =
      graph.reshape(graph.concat({graph.reshape(call.input(2), {-1}), graph.floats({0, 0, 1, 1})}), {-1, 4});
  const Value level_indices = graph.reshape(call.input(3), {-1});
  std::vector<Value> pooled, orders;
  for (int64_t level = 0; level < std::ssize(levels); ++level) {
    const double cell = std::ldexp(1.0, static_cast<int>(call.integer(1) + level));
    const Value is_own = graph.add("Equal", {graph.concat({level_indices, graph.ints({level})}), graph.integer(level)});
    const Value own = orders.emplace_back(graph.reshape(graph.add("NonZero", {is_own}), {-1}));
    const Value regions = graph.gather(boxes, 0, own);
    pooled.push_back(graph.add("RoiAlign",
                               {call.value(levels[level]), aligned ? shifted_regions(graph, regions, cell) : regions,
                                graph.add("Mul", {own, graph.integer(0)})},
                               {{"output_height", bins},
                                {"output_width", bins},
                                {"sampling_ratio", aligned ? 0 : 2},
                                {"spatial_scale", static_cast<float>(1 / cell)}}));
  }
  const Value places = graph.constant(at::arange(rois + std::ssize(levels), at::kLong));
  const Value place_of_roi = graph.add("ScatterElements", {places, graph.concat(orders), places});
  return {graph.gather(graph.concat(pooled), 0, graph.slice(place_of_roi, 0, 0, rois))};
}

}  // namespace

const Rules& layer_rules() {
  static const Rules rules{{"conv2d", convolution("Conv")},  {"transposed_conv2d", convolution("ConvTranspose")},
                           {"linear", lower_linear},         {"group_norm", lower_group_norm},
                           {"max_pool", lower_halving_pool}, {"nms", lower_nms},
                           {"roi_align", lower_roi_align}};
  return rules;
}

}  // namespace lanner::exporting
