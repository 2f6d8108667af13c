#pragma once

#include <vector>

#include "lanner/runtime/tensor.h"

namespace lanner {

/// The 3x3 neighbourhoods of some cells, zero past the border, so that a convolution can be run at those cells alone.
/// map: [N, C, H, W]; cells are numbered by (image, y, x). Gives [cells, 3, 3, C].
Tensor patches_at(const Tensor& map, const std::vector<int64_t>& cells);

}  // namespace lanner
