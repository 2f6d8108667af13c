#include "lanner/export/variants.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

namespace lanner::exporting {
namespace {

Value looked_up(Graph& graph, const std::vector<Tensor>& constants, Value choice) {
  const auto row_of = [&](const std::vector<Tensor>& rows) {
    return graph.gather(graph.constant(at::stack(rows)), 0, choice);
  };
  if (std::ranges::all_of(constants, [&](const Tensor& one) { return one.sizes() == constants[0].sizes(); })) {
    return row_of(constants);
  }
  std::vector<Tensor> parts, starts, ends, shapes;
  int64_t end = 0;
  for (const Tensor& constant : constants) {
    parts.push_back(constant.flatten());
    starts.push_back(upload<int64_t>({end}, at::kCPU));
    ends.push_back(upload<int64_t>({end += constant.numel()}, at::kCPU));
    shapes.push_back(upload(constant.sizes().vec(), at::kCPU));
  }
  const Value part = graph.add("Slice", {graph.constant(at::cat(parts)), row_of(starts), row_of(ends)});
  return graph.add("Reshape", {part, row_of(shapes)});
}

}  // namespace

void Variants::add(const Graph& graph) {
  if (count_ == 0) first_ = graph;
  TORCH_CHECK(graph.nodes.size() == first_.nodes.size(), "the model makes other calls on another canvas");
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Node& usual = first_.nodes[i];
    TORCH_CHECK(node.type == usual.type && node.inputs == usual.inputs && node.attributes == usual.attributes,
                "the model's ", node.type, " differs on another canvas");
    if (!node.constant.defined() || node.constant.equal(usual.constant)) continue;
    differing_[i].resize(count_, usual.constant);
    differing_[i].push_back(node.constant);
  }
  ++count_;
}

Graph Variants::merged(Value choice) const {
  Graph graph{.input = first_.input, .outputs = first_.outputs};
  std::vector<int> places;
  const auto moved = [&](Value value) { return Value{places.at(value.node), value.output}; };
  for (Node node : first_.nodes) {
    if (const auto found = differing_.find(places.size()); found != differing_.end()) {
      std::vector<Tensor> constants = found->second;
      constants.resize(count_, node.constant);
      places.push_back(looked_up(graph, constants, moved(choice)).node);
      continue;
    }
    std::ranges::transform(node.inputs, node.inputs.begin(), moved);
    places.push_back(static_cast<int>(graph.nodes.size()));
    graph.nodes.push_back(std::move(node));
  }
  graph.input.value = moved(graph.input.value);
  for (Port& output : graph.outputs) output.value = moved(output.value);
  return graph;
}

}  // namespace lanner::exporting
