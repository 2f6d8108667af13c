#pragma once

#include <ATen/record_function.h>

#include <array>

#include "lanner/ops/conv.h"

namespace lanner {

/// Runs `body`, which profilers and the exporter then see as one call of `name`, whichever kernels it uses.
template <typename Body>
Tensor as_one_op(const char* name, const std::vector<c10::IValue>& arguments, const Body& body) {
  RECORD_FUNCTION(name, arguments);
  Tensor result = body();
  const std::array outputs{result};
  RECORD_OUTPUTS(outputs);
  return result;
}

/// The same for a layer. Its arguments are the input, each field of Fused in turn, and the stride.
template <typename Body>
Tensor as_one_layer(const char* name, const Tensor& input, const Fused& layer, int64_t stride, const Body& body) {
  return as_one_op(name, {input, layer.weight, layer.scale, layer.bias, layer.residual, layer.relu, stride}, body);
}

}  // namespace lanner
