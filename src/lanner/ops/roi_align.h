#pragma once

#include <vector>

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// Feature maps of one batch, finest first.
struct Pyramid {
  std::vector<Tensor> levels;  ///< each [N, C, H, W]
  int first_level = 2;         ///< the finest map's stride is 2 to this power, and each next one's is double
};

/// RoIAlign. Its first form has 2x2 samples a bin, cell centres at whole coordinates, and RoIs of at least one cell.
/// The `aligned` form has centres half way between, and a sample for each cell that a bin spans.
/// boxes: [N, R, 4], finite, in canvas pixels. level_indices: int64 [N, R], into `pyramid.levels`.
/// Gives [N * R, C, bins, bins]. Boxes get no gradient.
Tensor roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins,
                 Kernels kernels, bool aligned = false);

}  // namespace lanner
