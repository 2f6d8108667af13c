#pragma once

#include "lanner/runtime/tensor.h"

// Linear resampling as two matrix products. Several resizes then compose into one, and sums keep their order on every
// device. Matrices are on the host: [to, from].

namespace lanner {

/// Bilinear, with the outer edges of the first and last cells aligned.
Tensor bilinear_matrix(int64_t from, int64_t to);

/// To `factor` times the length, with output factor x i + factor / 2 exactly on input i.
Tensor aligned_matrix(int64_t from, int64_t factor);

/// maps: [N, C, H, W] or [N, H, W].
Tensor resize(const Tensor& maps, const Tensor& down, const Tensor& across);

/// `resize` by aligned_matrix along both axes.
Tensor upsample_aligned(const Tensor& maps, int64_t factor);

}  // namespace lanner
