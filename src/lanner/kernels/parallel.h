#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels {

/// The kernels that need whole vectors take channel counts that are multiples of this.
constexpr int64_t channel_multiple = 16;

/// Every table that this processor can run, widest first.
std::vector<const SimdKernels*> supported_simd_kernels();

/// The widest of them.
const SimdKernels& best_simd_kernels();

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

/// The size of the OpenMP team, which LibTorch shares.
int thread_count();

/// Runs `work` once on each thread of the team.
void on_each_thread(void (*work)());

/// Makes this thread treat subnormal numbers as zero. Small gradients reach them, and they are many times slower.
void flush_subnormals();

/// Runs task(index, scratch) for each index below `count`, in any order, so tasks must write to separate places.
/// `scratch` is `scratch_floats` uninitialised floats of the running thread's own. Tasks must not throw.
void run_tasks(int64_t count, int64_t scratch_floats, const std::function<void(int64_t, float*)>& task);

/// Runs task(begin, end) over [0, count) in pieces of `grain`.
void run_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& task);

/// Adds `slices` consecutive arrays of `count` values to `total`, in order.
void add_slices(const float* partial, int64_t slices, int64_t count, float* total);

}  // namespace lanner::kernels
