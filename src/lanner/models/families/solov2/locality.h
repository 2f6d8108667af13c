#pragma once

#include "lanner/models/families/solov2/solov2.h"

namespace lanner::solov2 {

/// What a cell predicts beyond its kernel: how fast its mask's logit falls off along x and y, and its height.
constexpr int64_t locality_values = 3;

/// What a kernel is applied to, and each cell's kernel: [N, C, H / 4, W / 4] and [N, cells, C].
struct MaskBasis {
  Tensor features;
  Tensor kernels;
};

/// Adds a paraboloid around each cell to its mask's logits. Without one, telling like objects apart is learned from
/// coordinates alone, which takes far more steps than a short run has. The paraboloid is five more channels on both
/// sides, so a mask stays one product. The kernels come with their locality_values last.
MaskBasis with_locality(const MaskBasis& basis, const Options& options, Size canvas);

}  // namespace lanner::solov2
