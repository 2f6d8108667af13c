#pragma once

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// A network's input has this type, and each layer then follows its input's.
inline at::ScalarType scalar_type_of(Precision precision) {
  return precision == Precision::fp32 ? at::kFloat : precision == Precision::fp16 ? at::kHalf : at::kBFloat16;
}

/// relu(product(input, weight) * scale + bias + residual). Undefined tensors are left out.
struct Fused {
  Tensor weight;
  Tensor scale;  ///< [out], a constant: a frozen BatchNorm folded in
  Tensor bias;   ///< [out]
  Tensor residual;
  bool relu = false;
};

/// input: [N, in, H, W]; weight: [out, in, k, k], with k odd; the padding is k / 2. A weight of [in, 1, k, k] is
/// depthwise. The tuned form adds the weight's gradient straight to `weight.grad()` where that is already allocated.
Tensor conv2d(const Tensor& input, const Fused& layer, int64_t stride, Kernels kernels);

/// A transposed convolution of kernel 2 and stride 2. weight: [in, out, 2, 2]. The layer has no scale or residual.
Tensor transposed_conv2d(const Tensor& input, const Fused& layer, Kernels kernels);

/// input: [N, ...]; weight: [out, ...] with the same trailing shape, of one or three dimensions. Gives [N, out].
Tensor linear(const Tensor& input, const Fused& layer, Kernels kernels);

/// Applies all of `layer` but its weight to a product: [N, out] or [N, out, H, W].
Tensor finish(Tensor product, const Fused& layer);

/// 3x3, stride 2, padded by 1.
Tensor max_pool(const Tensor& input, Kernels kernels);

}  // namespace lanner
