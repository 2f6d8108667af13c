#include "lanner/export/graph.h"

#include <algorithm>

namespace lanner::exporting {

Value Graph::add(std::string type, std::vector<Value> inputs, Attributes attributes) {
  nodes.push_back({std::move(type), std::move(inputs), std::move(attributes)});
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

}  // namespace lanner::exporting
