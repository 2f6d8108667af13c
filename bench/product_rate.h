#pragma once

#include <ATen/ops/ones.h>

#include "lanner/base/stopwatch.h"
#include "lanner/ops/conv.h"

namespace lanner {

/// The best of ATen's product and Lanner's own, in FLOPs a second.
inline double product_rate() {
  constexpr int64_t rows = 9216;
  constexpr int64_t side = 512;
  const Tensor input = at::ones({rows, side});
  const Tensor weight = at::ones({side, side});
  double least = 1e9;
  for (int round = 0; round < 40; ++round) {
    const Stopwatch watch;
    linear(input, {.weight = weight}, round % 2 == 0 ? Kernels::tuned : Kernels::reference);
    least = std::min(least, watch.seconds());
  }
  return 2 * rows * side * side / least;
}

}  // namespace lanner
