#pragma once

#include <vector>

#include "lanner/runtime/tensor.h"

namespace lanner {

// Linear resampling as two matrix products. Several resizes then compose into one, and sums keep their order on every
// device. Matrices are on the host: [to, from].

/// Bilinear, with the outer edges of the first and last cells aligned.
Tensor bilinear_matrix(int64_t from, int64_t to);

/// The same with Keys's cubic kernel of slope -0.75, and no antialiasing.
Tensor bicubic_matrix(int64_t from, int64_t to);

/// With the slope -0.5, and a kernel that widens when it shrinks. Taps past the border are left out.
Tensor antialiased_bicubic_matrix(int64_t from, int64_t to);

/// To `factor` times the length, with output factor x i + factor / 2 exactly on input i.
Tensor aligned_matrix(int64_t from, int64_t factor);

/// maps: [N, C, H, W] or [N, H, W].
Tensor resize(const Tensor& maps, const Tensor& down, const Tensor& across);

/// `resize` by aligned_matrix along both axes.
Tensor upsample_aligned(const Tensor& maps, int64_t factor);

/// The 3x3 neighbourhoods of some cells, zero past the border, so that a convolution can be run at those cells alone.
/// map: [N, C, H, W]; cells are numbered by (image, y, x). A cell of -1 is all zeros. Gives [cells, 3, 3, C].
Tensor patches_at(const Tensor& map, const std::vector<int64_t>& cells);

}  // namespace lanner
