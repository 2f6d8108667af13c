#include "lanner/kernels/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "lanner/memory/pool.h"

namespace lanner::kernels {

std::vector<const SimdKernels*> supported_simd_kernels() {
  std::vector<const SimdKernels*> tables;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) tables.push_back(&avx512_kernels);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) tables.push_back(&avx2_kernels);
#endif
  tables.push_back(&baseline_kernels);
  return tables;
}

const SimdKernels& best_simd_kernels() {
  static const SimdKernels* const best = supported_simd_kernels().front();
  return *best;
}

int thread_count() { return omp_get_max_threads(); }

void on_each_thread(void (*work)()) {
#pragma omp parallel
  work();
}

void flush_subnormals() {
#ifdef __aarch64__
  constexpr uint64_t flush_to_zero = 1 << 24;
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#else
  constexpr unsigned flush_results_and_inputs = 0x8040;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_results_and_inputs);
#endif
}

void run_tasks(int64_t count, int64_t scratch_floats, const std::function<void(int64_t, float*)>& task) {
  const int64_t workers = std::min<int64_t>(count, thread_count());
  const int64_t stride = round_up(scratch_floats, 16);
  const Scratch memory = scratch(workers * stride);
  // Each thread has a run of neighbouring tasks, whose data it has most likely just written. It then helps the others.
  struct alignas(64) Taken {
    std::atomic<int64_t> count = 0;
  };
  std::vector<Taken> taken(workers);
#pragma omp parallel if (workers > 1)
  {
    const int64_t worker = omp_get_thread_num();
    for (int64_t turn = 0; worker < workers && turn < workers; ++turn) {
      const int64_t owner = (worker + turn) % workers;
      const int64_t first = count * owner / workers, end = count * (owner + 1) / workers;
      for (int64_t index = first + taken[owner].count++; index < end; index = first + taken[owner].count++)
        task(index, memory.get() + worker * stride);
    }
  }
}

void run_ranges(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& task) {
  run_tasks(divide_up(count, grain), 0,
            [&](int64_t index, float*) { task(index * grain, std::min(count, (index + 1) * grain)); });
}

void add_slices(const float* partial, int64_t slices, int64_t count, float* total) {
  if (slices <= 0) return;
  run_ranges(count, 8192, [&](int64_t first, int64_t end) {
    for (const float* sums = partial; sums < partial + slices * count; sums += count) {
      for (int64_t i = first; i < end; ++i) total[i] += sums[i];
    }
  });
}

}  // namespace lanner::kernels
