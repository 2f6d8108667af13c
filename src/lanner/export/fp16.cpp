#include <set>

#include "lanner/export/precision.h"

namespace lanner::exporting {
namespace {

/// How many of a node's first inputs have its result's type. 0 for a node that must not be in fp16.
size_t carried_inputs(const Node& node) {
  static const std::set<std::string> of_one{"Erf",    "Flatten", "MaxPool", "Relu",     "Reshape",
                                            "Resize", "Sigmoid", "Softmax", "Transpose"};
  static const std::set<std::string> of_all{"Add", "Concat", "Div", "MatMul", "Mul"};
  return is_layer(node) || of_all.contains(node.type) ? node.inputs.size() : of_one.contains(node.type) ? 1 : 0;
}

/// The layers that fit, and each carrier that lies wholly between such layers.
std::vector<bool> half_nodes(const Graph& graph, const Calibration& calibration) {
  constexpr double most = 65504.0 / 4;  // with room for images unlike the calibration's
  const std::vector<bool> used = used_nodes(graph);
  std::vector<bool> half(used.size());
  for (size_t i = 0; i < half.size(); ++i) half[i] = used[i] && carried_inputs(graph.nodes[i]) > 0;
  for (const auto& [node, ranges] : calibration)
    half[node] = std::max<double>(std::ranges::max(ranges.peaks), ranges.output_peak) < most;
  bool changed = true;
  const auto widen = [&](int node) {
    if (!half[node] || is_layer(graph.nodes[node])) return;
    half[node] = false;
    changed = true;
  };
  for (const Port& output : graph.outputs) widen(output.value.node);
  while (std::exchange(changed, false)) {
    for (int node = 0; node < std::ssize(half); ++node) {
      const Node& own = graph.nodes[node];
      for (size_t i = 0; used[node] && i < own.inputs.size(); ++i) {
        const int from = own.inputs[i].node;
        if (!half[node] || i >= carried_inputs(own)) widen(from);
        if (!half[from] && !graph.nodes[from].constant.defined() && i < carried_inputs(own)) widen(node);
      }
    }
  }
  return half;
}

}  // namespace

Reduced in_fp16(const Graph& graph, const Calibration& calibration) {
  const std::vector<bool> half = half_nodes(graph, calibration);
  // The graph's values stay fp32. Each that has a form in fp16 is listed here, and unused casts are left out in the
  // end.
  std::map<std::pair<int, int>, Value> in_half;
  const auto narrowed = [&](Graph& result, Value value) {
    const auto [place, is_new] = in_half.try_emplace({value.node, value.output});
    if (const Tensor constant = result.nodes[value.node].constant; is_new)
      place->second = constant.defined() ? result.constant(constant.to(at::kHalf)) : result.cast(value, at::kHalf);
    return place->second;
  };
  Reduced reduced{rewritten(graph, [&](Graph& result, Node node, int index) {
    if (!half[index]) return result.add(std::move(node));
    for (Value& input : std::span(node.inputs).first(carried_inputs(node))) input = narrowed(result, input);
    const Value own = result.add(std::move(node));
    const Value wide = result.cast(own, at::kFloat);
    in_half[{wide.node, 0}] = own;
    return wide;
  })};
  for (const auto& [node, ranges] : calibration) {
    ++reduced.layers;
    reduced.float_layers += half[node] ? 0 : 1;
  }
  return reduced;
}

Graph with_small_constants(const Graph& graph) {
  constexpr int64_t fewest_values = 2048;
  constexpr double greatest_change = 2e-3;
  return rewritten(graph, [](Graph& result, Node node, int /*index*/) {
    const Tensor& constant = node.constant;
    const bool shrinks = constant.defined() && constant.scalar_type() == at::kFloat &&
                         constant.numel() >= fewest_values &&
                         (constant.to(at::kHalf) - constant).abs().max().item<double>() < greatest_change;
    return shrinks ? result.cast(result.constant(constant.to(at::kHalf)), at::kFloat) : result.add(std::move(node));
  });
}

}  // namespace lanner::exporting
