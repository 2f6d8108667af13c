#pragma once

#include <ATen/ops/threshold_backward.h>

#include "lanner/kernels/dispatch.h"
#include "lanner/kernels/image.h"
#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

// How tensors are handed to Lanner's CPU kernels.

namespace lanner {

inline bool uses_host_kernels(const Tensor& tensor, Kernels kernels) {
  return kernels == Kernels::tuned && tensor.is_cpu() && tensor.scalar_type() == at::kFloat && tensor.numel() > 0;
}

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

inline Tensor empty_image(const kernels::ImageShape& shape) {
  return at::empty({shape.batch, shape.channels, shape.height, shape.width}, at::kFloat,
                   at::MemoryFormat::ChannelsLast);
}

}  // namespace lanner
