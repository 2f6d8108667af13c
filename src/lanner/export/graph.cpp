#include "lanner/export/graph.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>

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

Value Graph::add(std::string type, std::vector<Value> inputs, Attributes attributes) {
  return add({std::move(type), std::move(inputs), std::move(attributes)});
}

Value Graph::add(Node node) {
  nodes.push_back(std::move(node));
  return {static_cast<int>(nodes.size()) - 1};
}

Value Graph::constant(const Tensor& tensor) {
  const Value value = add("", {});
  nodes.back().constant = tensor;
  return value;
}

Value Graph::ints(const Ints& values) { return constant(upload(values, at::kCPU)); }
Value Graph::floats(const std::vector<float>& values) { return constant(upload(values, at::kCPU)); }
Value Graph::integer(int64_t value) { return constant(at::empty({}, at::kLong).fill_(value)); }
Value Graph::number(double value) { return constant(at::empty({}, at::kFloat).fill_(value)); }

Value Graph::cast(Value value, at::ScalarType type) { return add("Cast", {value}, {{"to", onnx_type(type)}}); }

Value Graph::slice(Value value, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return add("Slice", {value, ints({start}), ints({end}), ints({axis}), ints({step})});
}

Value Graph::gather(Value value, int64_t axis, Value indices) {
  return add("Gather", {value, indices}, {{"axis", axis}});
}

Value Graph::concat(std::vector<Value> values, int64_t axis) {
  return add("Concat", std::move(values), {{"axis", axis}});
}

Value Graph::reshape(Value value, const Ints& shape) { return add("Reshape", {value, ints(shape)}); }

Value Graph::unsqueeze(Value value, int64_t axis) { return add("Unsqueeze", {value}, {{"axes", Ints{axis}}}); }

Value Graph::reduce(std::string type, Value value, Ints axes) {
  return add(std::move(type), {value}, {{"axes", std::move(axes)}, {"keepdims", 0}});
}

Value Graph::transpose(Value value, Ints order) {
  if (const Node& before = nodes[value.node]; before.type == "Transpose") {
    for (int64_t& axis : order) axis = std::get<Ints>(before.attributes.at("perm"))[axis];
    value = before.inputs[0];
  }
  return std::ranges::is_sorted(order) ? value : add("Transpose", {value}, {{"perm", std::move(order)}});
}

std::vector<bool> used_nodes(const Graph& graph) {
  std::vector<bool> used(graph.nodes.size());
  for (const Port& output : graph.outputs) used[output.value.node] = true;
  for (size_t i = used.size(); i-- > 0;) {
    for (const Value input : graph.nodes[i].inputs) used[input.node] = used[input.node] || used[i];
  }
  return used;
}

Graph rewritten(const Graph& graph, const std::function<Value(Graph&, Node, int)>& rewrite) {
  Graph result{.input = graph.input,
               .outputs = graph.outputs,
               .has_fixed_shapes = graph.has_fixed_shapes,
               .has_layer_norm = graph.has_layer_norm};
  const std::vector<bool> used = used_nodes(graph);
  std::vector<int> places(used.size());
  const auto moved = [&](Value value) { return Value{places.at(value.node), value.output}; };
  for (int i = 0; i < std::ssize(used); ++i) {
    if (!used[i]) continue;
    Node node = graph.nodes[i];
    std::ranges::transform(node.inputs, node.inputs.begin(), moved);
    places[i] = rewrite(result, std::move(node), i).node;
  }
  result.input.value = moved(result.input.value);
  for (Port& output : result.outputs) output.value = moved(output.value);
  return result;
}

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
  // As an output for now, since nothing uses the choice yet.
  Graph usual = first_;
  usual.outputs.push_back({.value = choice});
  Value own_choice;
  Graph all = rewritten(usual, [&](Graph& graph, Node node, int index) {
    if (const auto found = differing_.find(index); found != differing_.end()) {
      std::vector<Tensor> constants = found->second;
      constants.resize(count_, node.constant);
      return looked_up(graph, constants, own_choice);
    }
    const Value value = graph.add(std::move(node));
    if (index == choice.node) own_choice = value;
    return value;
  });
  all.outputs.pop_back();
  return all;
}

}  // namespace lanner::exporting
