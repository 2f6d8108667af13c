#include <fmt/ranges.h>
#include <lanner_onnx.pb.h>

#include "lanner/base/files.h"
#include "lanner/export/graph.h"

namespace lanner::exporting {
namespace {

void describe_port(const Port& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx_type(port.type));
  for (const auto& extent : port.shape) {
    auto& dimension = *type.mutable_shape()->add_dim();
    if (const auto* fixed = std::get_if<int64_t>(&extent)) {
      dimension.set_dim_value(*fixed);
    } else {
      dimension.set_dim_param(std::get<std::string>(extent));
    }
  }
}

void add_attributes(const Attributes& attributes, onnx::NodeProto& node) {
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*integer);
    } else if (const auto* number = std::get_if<float>(&value)) {
      attribute.set_type(onnx::AttributeProto::FLOAT);
      attribute.set_f(*number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      attribute.set_type(onnx::AttributeProto::STRING);
      attribute.set_s(*text);
    } else {
      attribute.set_type(onnx::AttributeProto::INTS);
      for (const int64_t item : std::get<Ints>(value)) attribute.add_ints(item);
    }
  }
}

class Initialisers {
 public:
  explicit Initialisers(onnx::GraphProto& graph) : graph_(graph) {}

  std::string name_of(const Tensor& constant) {
    const Tensor host = download(constant);
    const std::string_view bytes(static_cast<const char*>(host.const_data_ptr()), host.nbytes());
    const std::string key = fmt::format("{} {} {}", onnx_type(host.scalar_type()), host.sizes().vec(), sha256(bytes));
    const auto [place, is_new] = names_.emplace(key, fmt::format("c{}", names_.size()));
    if (is_new) {
      onnx::TensorProto& tensor = *graph_.add_initializer();
      tensor.set_name(place->second);
      tensor.set_data_type(onnx_type(host.scalar_type()));
      for (const int64_t extent : host.sizes()) tensor.add_dims(extent);
      if (!bytes.empty()) tensor.set_raw_data(std::string(bytes));
    }
    return place->second;
  }

 private:
  onnx::GraphProto& graph_;
  std::map<std::string, std::string> names_;
};

/// The attributes that a node of opset 11 has in a later one. Those that have become inputs are added to `node`.
Attributes upgraded(Attributes attributes, int opset, onnx::NodeProto& node, Initialisers& initialisers) {
  const std::string& type = node.op_type();
  if (type == "RoiAlign" && opset >= 16) attributes["coordinate_transformation_mode"] = "output_half_pixel";
  const int axes_are_an_input_from = type == "Unsqueeze" || type == "ReduceSum" ? 13 : 18;
  if (attributes.contains("axes") && opset >= axes_are_an_input_from)
    node.add_input(initialisers.name_of(upload(std::get<Ints>(attributes.extract("axes").mapped()), at::kCPU)));
  return attributes;
}

}  // namespace

int onnx_type(at::ScalarType type) {
  static const std::map<at::ScalarType, int> types{
      {at::kFloat, onnx::TensorProto::FLOAT},  {at::kLong, onnx::TensorProto::INT64},
      {at::kHalf, onnx::TensorProto::FLOAT16}, {at::kInt, onnx::TensorProto::INT32},
      {at::kChar, onnx::TensorProto::INT8},    {at::kByte, onnx::TensorProto::UINT8},
      {at::kBool, onnx::TensorProto::BOOL}};
  return types.at(type);
}

std::string onnx_bytes(const Graph& graph, int opset, const Metadata& metadata) {
  onnx::ModelProto model;
  model.set_ir_version(opset < 12 ? 6 : opset < 15 ? 7 : opset < 19 ? 8 : 9);
  model.add_opset_import()->set_version(opset);
  model.set_producer_name("lanner");
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("detector");
  describe_port(graph.input, *proto.add_input());
  std::vector<std::string> names(graph.nodes.size());
  names[graph.input.value.node] = graph.input.name;
  for (const Port& output : graph.outputs) {
    describe_port(output, *proto.add_output());
    names[output.value.node] = output.name;
  }

  Initialisers initialisers(proto);
  const std::vector<bool> used = used_nodes(graph);
  const auto name_of = [&](Value value) { return names[value.node] + (value.output > 0 ? "_indices" : ""); };
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const auto& [type, inputs, attributes, constant] = graph.nodes[i];
    if (used[i] && constant.defined()) names[i] = initialisers.name_of(constant);
    if (!used[i] || type.empty()) continue;
    onnx::NodeProto& node = *proto.add_node();
    node.set_op_type(type);
    node.set_name(fmt::format("{}_{}", type, proto.node_size()));
    if (names[i].empty()) names[i] = fmt::format("v{}", proto.node_size());
    for (const Value input : inputs) node.add_input(name_of(input));
    for (int output = 0; output < (type == "TopK" ? 2 : 1); ++output) node.add_output(name_of({i, output}));
    add_attributes(upgraded(attributes, opset, node, initialisers), node);
  }
  return model.SerializeAsString();
}

}  // namespace lanner::exporting
