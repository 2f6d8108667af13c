#pragma once

#include <span>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {

/// Whether this processor multiplies bytes much faster than floats. Without that, the widest kernels take no bytes.
bool has_byte_products();

/// How fast it runs the blocks, beside most processors with its instruction set. The first Zen works on half a vector
/// at a time, and multiplies bytes no faster than floats. Zen 5 is the first that takes all 512 bits at once.
double relative_pace();

/// Runs one image's tokens, [count, token_width], through the blocks. Results do not depend on the number of threads.
void run_blocks(std::span<const BlockLayers> blocks, const float* input, int64_t count, float* output,
                const SimdKernels& simd = best_simd_kernels());

}  // namespace lanner::kernels
