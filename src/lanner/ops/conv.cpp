#include "lanner/ops/conv.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include "lanner/kernels/conv.h"
#include "lanner/kernels/pooling.h"
#include "lanner/ops/deployed_weights.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// Fills `output` through the CPU kernels, and attaches the backward pass. `conv` lacks only its pointers.
Tensor host_product(kernels::Convolution conv, const Tensor& input, const Fused& layer, const Tensor& output) {
  const Tensor x = dense(input);
  const Tensor weight = dense(layer.weight);
  const Tensor scale = dense(layer.scale);
  conv.weight = floats_of(weight);
  conv.scale = floats_of(scale);
  const kernels::ConvAlgorithm* algorithm = &kernels::choose_algorithm(conv);
  conv.packed = packed_once(weight, scale, conv, *algorithm);
  const double flops = 2 * algorithm->products * static_cast<double>(output.numel() * conv.depth());
  const auto profiled = [algorithm, flops](size_t pass, const auto& work) {
    RECORD_FUNCTION(algorithm->names.at(pass), std::vector<c10::IValue>{flops});
    work();
  };
  profiled(0, [&] {
    algorithm->forward(conv, floats_of(x), {floats_of(dense(layer.bias)), floats_of(dense(layer.residual)), layer.relu},
                       floats_of(output));
  });

  const bool for_input = wants_gradient(input);
  const bool for_weight = wants_gradient(layer.weight);
  const bool for_bias = wants_gradient(layer.bias);
  const Tensor activated = layer.relu ? output.detach() : Tensor();
  Tensor total = for_weight && layer.weight.is_leaf() ? layer.weight.grad() : Tensor();
  if (total.defined() && total.strides() != weight.strides()) total.reset();

  const auto backward = [=, kept_scale = scale](const Tensor& output_gradient) {
    const Tensor gradient = before_relu(output_gradient, activated);
    Tensor input_gradient;
    Tensor weight_gradient;
    if (for_weight) {
      if (!total.defined()) weight_gradient = at::zeros_like(weight);
      profiled(2, [&] {
        algorithm->add_weight_gradient(conv, floats_of(x), floats_of(gradient),
                                       floats_of(total.defined() ? total : weight_gradient));
      });
    }
    if (for_input) {
      input_gradient = at::empty_like(x);
      profiled(1, [&] { algorithm->input_gradient(conv, floats_of(gradient), floats_of(input_gradient)); });
    }
    const Tensor bias_gradient = for_bias ? gradient.movedim(1, -1).reshape({-1, conv.out_channels}).sum(0) : Tensor();
    return std::vector<Tensor>{input_gradient, weight_gradient, bias_gradient, gradient};
  };
  return with_backward(output, {input, layer.weight, layer.bias, layer.residual}, backward);
}

using Product = std::function<Tensor(const Tensor& input, const Tensor& weight, const Tensor& bias)>;

/// The layer through ATen. Unless it is the plain form, the scale goes into the weight: that spares passes over the
/// product, which in half precision could also overflow before it is scaled.
Tensor aten_product(const Tensor& input, const Fused& layer, Kernels kernels, const Product& product) {
  const at::ScalarType type = input.scalar_type();
  if (kernels == Kernels::reference && type == at::kFloat) return finish(product(input, layer.weight, {}), layer);
  std::vector<int64_t> by_output(layer.weight.dim(), 1);
  by_output[0] = -1;
  const Tensor weight =
      parameter_as(type, layer.weight, kernels, layer.scale.defined() ? layer.scale.view(by_output) : Tensor());
  // In channels-last, oneDNN hangs or crashes on a strided 1x1 convolution of three channels.
  const auto laid_out = [](const Tensor& tensor) {
    return tensor.is_cpu() ? tensor.clone(at::MemoryFormat::Contiguous) : tensor;
  };
  Tensor result = product(laid_out(input), laid_out(weight),
                          layer.bias.defined() ? parameter_as(type, layer.bias, kernels) : layer.bias);
  if (layer.residual.defined()) result.add_(layer.residual);
  return layer.relu ? result.relu_() : result;
}

/// [out] shaped to broadcast over `product`.
Tensor per_channel(const Tensor& values, const Tensor& product) {
  return product.dim() == 4 ? values.view({-1, 1, 1}) : values;
}

Tensor run_conv2d(const Tensor& input, const Fused& layer, int64_t stride, Kernels kernels) {
  const kernels::Convolution conv = convolution_of(shape_of(input), layer.weight, stride);
  if (!uses_host_kernels(input, kernels) || (conv.is_depthwise && !kernels::suits_depthwise(conv))) {
    return aten_product(input, layer, kernels, [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
      return at::conv2d(x, weight, bias, stride, conv.kernel / 2, 1, conv.is_depthwise ? conv.out_channels : 1);
    });
  }
  const Tensor output = empty_image(conv.output());
  TORCH_CHECK(!layer.residual.defined() || layer.residual.sizes() == output.sizes(), "conv2d: wrong residual shape");
  return host_product(conv, input, layer, output);
}

Tensor run_transposed_conv2d(const Tensor& input, const Fused& layer, Kernels kernels) {
  if (!uses_host_kernels(input, kernels)) {
    return aten_product(input, layer, kernels, [](const Tensor& x, const Tensor& weight, const Tensor& bias) {
      return at::conv_transpose2d(x, weight, bias, 2);
    });
  }
  // A 1x1 convolution gives each pixel's four outputs, which then move to their places.
  const int64_t out = layer.weight.size(1);
  Fused wide = folded_once(layer.weight.const_data_ptr(), [&] {
    return Fused{.weight = layer.weight.movedim(1, -1).reshape({-1, 4 * out}).t().unsqueeze(2).unsqueeze(3),
                 .bias = layer.bias.repeat(4)};
  });
  wide.relu = layer.relu;
  const Tensor blocks = conv2d(input, wide, 1, kernels);
  const Tensor lines = blocks.movedim(1, -1).reshape({-1, input.size(3), 2, 2 * out}).transpose(1, 2);
  return lines.reshape({input.size(0), 2 * input.size(2), 2 * input.size(3), out}).movedim(-1, 1);
}

Tensor run_linear(const Tensor& input, const Fused& layer, Kernels kernels) {
  TORCH_CHECK(input.sizes().slice(1) == layer.weight.sizes().slice(1), "linear: ", input.sizes(), " does not fit ",
              layer.weight.sizes());
  if (uses_host_kernels(input, kernels)) {
    const kernels::Convolution conv{{input.size(0), 1, 1, input.numel() / input.size(0)}, layer.weight.size(0)};
    return host_product(conv, input, layer, at::empty({input.size(0), conv.out_channels}, at::kFloat));
  }
  // Flattened in the order in which the weight is stored, which copies nothing of it.
  const auto rows = [&](const Tensor& tensor) {
    return (layer.weight.is_contiguous() ? tensor : tensor.movedim(1, -1)).flatten(1);
  };
  return aten_product(input, layer, kernels, [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    return at::linear(rows(x), rows(weight), bias);
  });
}

Tensor run_max_pool(const Tensor& input, Kernels kernels) {
  if (!uses_host_kernels(input, kernels) || !fills_vectors(input) || wants_gradient(input)) {
    return at::max_pool2d(input, 3, 2, 1);
  }
  const kernels::ImageShape shape = shape_of(input);
  Tensor output = empty_image({shape.batch, (shape.height + 1) / 2, (shape.width + 1) / 2, shape.channels});
  kernels::max_pool(shape, floats_of(dense(input)), floats_of(output));
  return output;
}

}  // namespace

Tensor parameter_as(at::ScalarType type, const Tensor& weight, Kernels kernels, const Tensor& scale) {
  const bool is_plain = !scale.defined() && type == at::kFloat;
  if (is_plain || !uses_device_forms(weight, kernels) || wants_gradient(scale) ||
      (wants_gradient(weight) && !(weight.is_leaf() && weight.grad().defined())))
    return (scale.defined() ? weight * scale : weight).to(type);
  Tensor result = at::empty_like(weight, type);
  scale.defined() ? at::mul_out(result, weight.detach(), scale) : result.copy_(weight.detach());
  return with_backward(result, {weight}, [total = weight.grad(), scale](const Tensor& gradient) {
    scale.defined() ? total.addcmul_(gradient, scale) : total.add_(gradient);
    return std::vector{Tensor()};
  });
}

Tensor stacked_parameters(const std::vector<Tensor>& parameters) {
  if (!wants_gradient(parameters[0])) return at::stack(parameters);
  std::vector<Tensor> values, totals;
  for (const Tensor& parameter : parameters) {
    values.push_back(parameter.detach());
    totals.push_back(parameter.grad());
  }
  return with_backward(at::stack(values).variable_data(), {parameters[0]}, [totals](const Tensor& gradient) {
    at::_foreach_add_(totals, gradient.contiguous().unbind());
    return std::vector{Tensor()};
  });
}

Tensor finish(Tensor product, const Fused& layer) {
  if (layer.scale.defined()) product = product * per_channel(layer.scale, product);
  if (layer.bias.defined()) product = product + per_channel(layer.bias, product);
  if (layer.residual.defined()) product = product + layer.residual;
  return layer.relu ? product.relu_() : product;
}

Tensor conv2d(const Tensor& input, const Fused& layer, int64_t stride, Kernels kernels) {
  return as_one_layer("lanner::conv2d", input, layer, stride,
                      [&] { return run_conv2d(input, layer, stride, kernels); });
}

Tensor transposed_conv2d(const Tensor& input, const Fused& layer, Kernels kernels) {
  return as_one_layer("lanner::transposed_conv2d", input, layer, 2,
                      [&] { return run_transposed_conv2d(input, layer, kernels); });
}

Tensor linear(const Tensor& input, const Fused& layer, Kernels kernels) {
  return as_one_layer("lanner::linear", input, layer, 0, [&] { return run_linear(input, layer, kernels); });
}

Tensor max_pool(const Tensor& input, Kernels kernels) {
  return as_one_op("lanner::max_pool", {input}, [&] { return run_max_pool(input, kernels); });
}

}  // namespace lanner
