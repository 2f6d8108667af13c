#pragma once

#include <vector>

#include "lanner/ops/conv.h"
#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// One BatchNorm in training. input: [N, C, H, W]; the others: [C].
struct NormBranch {
  Tensor input;
  Tensor gain;
  Tensor shift;
  /// For each image, its group's mean and unbiased variance are added to these. That happens in the backward pass,
  /// which runs once however often the forward pass is recomputed.
  Tensor mean_sum;
  Tensor variance_sum;
};

struct BatchNormOptions {
  int64_t group = 1;  ///< consecutive images that share statistics; the last group may be smaller
  double epsilon = 1e-5;
  bool relu = false;
};

/// The sum of one to three normalised inputs of one shape.
Tensor batch_norm_sum(const std::vector<NormBranch>& branches, const BatchNormOptions& options, Kernels kernels);

constexpr int64_t norm_groups = 32;
constexpr double group_norm_epsilon = 1e-5;

/// relu(normalised input x weight + bias + residual). input: [N, C, H, W]; weight, bias: [C].
/// The layer has no scale.
Tensor group_norm(const Tensor& input, const Fused& layer, Kernels kernels);

}  // namespace lanner
