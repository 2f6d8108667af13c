#include "lanner/kernels/transformer.h"

#include <algorithm>

#include "lanner/memory/pool.h"

namespace lanner::kernels {

bool has_byte_products() {
#ifdef __x86_64__
  return &best_simd_kernels() == &avx2_kernels || __builtin_cpu_supports("avx512vnni") != 0;
#else
  return false;
#endif
}

double relative_pace() {
#ifdef __x86_64__
  if (__builtin_cpu_is("znver1") != 0) return 0.5;
  // No compiler before GCC 14 knows Zen 5 by name, and it is AMD's first with this instruction.
  if (__builtin_cpu_is("amd") != 0 && __builtin_cpu_supports("avx512vp2intersect") != 0) return 2;
#endif
  return 1;
}

void run_blocks(std::span<const BlockLayers> blocks, const float* input, int64_t count, float* output,
                const SimdKernels& simd) {
  const int64_t panel = simd.panel;
  const int64_t panels = divide_up(count, panel);
  const int64_t floats = panels * token_width * panel;
  const Scratch memory = scratch(4 * floats);
  float* tokens = memory.get();
  const TokenPanels image{tokens, tokens + floats, tokens + 2 * floats, tokens + 3 * floats, count};
  run_tasks(panels, 0, [&](int64_t index, float*) {
    const int64_t own = std::min(panel, count - index * panel);
    float* into = tokens + index * token_width * panel;
    if (own < panel) std::fill_n(into, token_width * panel, 0.0F);
    simd.transpose(input + index * panel * token_width, token_width, own, token_width, into, panel);
  });

  // A task's hidden layer, for 64 tokens, stays in the second-level cache. Each thread gets about as many panels.
  const int64_t most = 64 / panel;
  const int64_t tasks = std::min(panels, round_up(divide_up(panels, most), thread_count()));
  const auto start = [&](int64_t task) { return task * (panels / tasks) + std::min(task, panels % tasks); };
  for (const BlockLayers& block : blocks) {
    for (const auto half : {simd.begin_block, simd.end_block}) {
      run_tasks(tasks, most * (2 * hidden_width + 2 * token_width + count) * panel, [&](int64_t task, float* spare) {
        half(block, image, start(task), start(task + 1) - start(task), spare);
      });
    }
  }

  run_ranges(count, panel, [&](int64_t first, int64_t end) {
    simd.transpose(tokens + first * token_width, panel, token_width, end - first, output + first * token_width,
                   token_width);
  });
}

}  // namespace lanner::kernels
