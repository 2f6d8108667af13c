#pragma once

#include "lanner/ops/conv.h"

namespace lanner {

constexpr int64_t norm_groups = 32;
constexpr double group_norm_epsilon = 1e-5;

/// relu(normalised input x weight + bias + residual). input: [N, C, H, W]; weight, bias: [C].
/// The layer has no scale.
Tensor group_norm(const Tensor& input, const Fused& layer, Kernels kernels);

}  // namespace lanner
