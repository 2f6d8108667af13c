#pragma once

#include <ATen/ops/threshold_backward.h>
#include <ATen/record_function.h>

#include <array>

#include "lanner/kernels/conv.h"
#include "lanner/ops/conv.h"
#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

// How tensors are handed to Lanner's CPU kernels.
namespace lanner {

inline bool uses_host_kernels(const Tensor& tensor, Kernels kernels) {
  return kernels == Kernels::tuned && tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.numel() > 0;
}

/// Whether to take the form that spares a device launches and waits.
inline bool uses_device_forms(const Tensor& tensor, Kernels kernels) {
  return kernels == Kernels::tuned && !tensor.is_cpu();
}

/// weight x scale in `type`. On a device a parameter's gradient goes straight into its total, so that this is one
/// launch each way.
Tensor parameter_as(at::ScalarType type, const Tensor& weight, Kernels kernels, const Tensor& scale = {});

/// Parameters of one shape, along a new first dimension. Their gradients go into their totals in one launch.
Tensor stacked_parameters(const std::vector<Tensor>& parameters);

inline bool fills_vectors(const Tensor& image) { return image.size(1) % kernels::channel_multiple == 0; }

/// [N, C, H, W] as dense channels-last, or [N, C] as dense rows, outside autograd. Undefined stays undefined.
inline Tensor dense(const Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  return tensor.detach().contiguous(tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous);
}

/// The dense gradient before a ReLU whose output was `activated`, or which was left out if that is undefined.
inline Tensor before_relu(const Tensor& gradient, const Tensor& activated) {
  return dense(activated.defined() ? at::threshold_backward(gradient, activated, 0) : gradient);
}

inline float* floats_of(const Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

inline kernels::ImageShape shape_of(const Tensor& image) {
  return {image.size(0), image.size(2), image.size(3), image.size(1)};
}

/// What conv2d does with this weight, without its pointers.
inline kernels::Convolution convolution_of(const kernels::ImageShape& input, const Tensor& weight, int64_t stride) {
  const bool is_depthwise = weight.size(1) == 1 && input.channels > 1 && weight.size(0) == input.channels;
  TORCH_CHECK(is_depthwise || input.channels == weight.size(1), "conv2d: ", input.channels, " channels do not fit ",
              weight.sizes());
  return {.input = input,
          .out_channels = weight.size(0),
          .kernel = weight.size(2),
          .stride = stride,
          .is_depthwise = is_depthwise};
}

inline Tensor empty_image(const kernels::ImageShape& shape) {
  return at::empty({shape.batch, shape.channels, shape.height, shape.width}, at::kFloat,
                   at::MemoryFormat::ChannelsLast);
}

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
