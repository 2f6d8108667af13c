#pragma once

#include "lanner/ops/conv.h"

namespace lanner {

/// relu(normalised input x weight + bias + residual), with 32 groups. input: [N, C, H, W]; weight, bias: [C].
/// The layer has no scale.
Tensor group_norm(const Tensor& input, const Fused& layer, Kernels kernels);

}  // namespace lanner
