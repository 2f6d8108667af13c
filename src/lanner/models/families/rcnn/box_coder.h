#pragma once

#include <array>

#include "lanner/geometry/box.h"
#include "lanner/runtime/tensor.h"

namespace lanner::rcnn {

using Deltas = std::array<float, 4>;

/// A box relative to another: the centre's offset in sides, and the logarithm of the sides' ratio, each weighted.
struct BoxCoder {
  float centre_weight = 1;
  float size_weight = 1;

  /// Both boxes have positive area.
  Deltas encode(const Box& box, const Box& reference) const;
  /// deltas, references: [N, M, 4]; extents: [N, 2]. Gives boxes clipped to each image's extent.
  Tensor decode(const Tensor& deltas, const Tensor& references, const Tensor& extents) const;
};

/// The sum over rows of weight x smooth-L1. deltas: [M, 4]; `targets` and `weights` have M entries.
Tensor regression_loss(const Tensor& deltas, const std::vector<Deltas>& targets, const std::vector<float>& weights);

}  // namespace lanner::rcnn
