#include "lanner/export/box_rules.h"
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
    // Where only the residual varies. OpenCV cannot load a convolution of a constant.
    if (call.graph.has_fixed_shapes && !call.value_of(call.tensor(0)) && std::string_view(type) == "Conv") {
      const Fused plain{layer.weight, layer.scale, layer.bias};
      return finished(call, call.graph.constant(conv2d(call.tensor(0), plain, call.integer(6), Kernels::reference)));
    }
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
  const Value rows = call.tensor(0).dim() == 2 ? call.input() : call.graph.add("Flatten", {call.input()});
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

}  // namespace

const Rules& layer_rules() {
  static const Rules rules{{"conv2d", convolution("Conv")},  {"transposed_conv2d", convolution("ConvTranspose")},
                           {"linear", lower_linear},         {"group_norm", lower_group_norm},
                           {"max_pool", lower_halving_pool}, {"nms", lower_nms},
                           {"roi_align", lower_roi_align}};
  return rules;
}

}  // namespace lanner::exporting
