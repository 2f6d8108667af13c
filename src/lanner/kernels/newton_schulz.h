#pragma once

#include <array>
#include <span>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {

constexpr int newton_schulz_steps = 5;
/// A step multiplies X by this polynomial of X X^T, lowest power first.
constexpr std::array newton_schulz_factors{3.4445F, -4.775F, 2.0315F};
constexpr float least_square_norm = 1e-24F;

/// A dense matrix, and room for one like it.
struct MatrixWork {
  const float* values;
  int64_t rows;
  int64_t columns;
  float* result;
};

/// Brings each matrix's singular values near to 1. One thread takes a whole matrix, so it suits many small ones.
void orthogonalise(std::span<const MatrixWork> matrices, const SimdKernels& simd = best_simd_kernels());

}  // namespace lanner::kernels
