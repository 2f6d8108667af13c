#pragma once

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {

/// Scaled dot-product attention within each sequence. Every array is [sequences x length, heads x channels].
/// The backward pass works the scores out again, so nothing grows with the square of the length. Results do not depend
/// on the number of threads.
struct Attention {
  int64_t sequences = 0;
  int64_t length = 0;
  int64_t heads = 0;
  int64_t channels = 0;  ///< a multiple of 32
  const float* queries = nullptr;
  const float* keys = nullptr;
  const float* values = nullptr;
  const SimdKernels* simd = &best_simd_kernels();
};

void attend(const Attention& attention, float* output);

void attend_backward(const Attention& attention, const float* output_gradient, float* queries_gradient,
                     float* keys_gradient, float* values_gradient);

}  // namespace lanner::kernels
