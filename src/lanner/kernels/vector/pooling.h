#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

inline void gather_taps(const float* image, const Tap* taps, int64_t count, int64_t channels, float* row) {
  for (int64_t c = 0; c < channels; c += lanes) {
    Vector sum{};
    for (int64_t i = 0; i < count; ++i) sum += taps[i].weight * load(image + taps[i].offset + c);
    store(row + c, sum);
  }
}

inline void scatter_taps(const float* row, const Tap* taps, int64_t count, int64_t channels, float* image) {
  for (int64_t i = 0; i < count; ++i) {
    const float weight = taps[i].weight;
    float* to = image + taps[i].offset;
    for (int64_t c = 0; c < channels; c += lanes) store(to + c, load(to + c) + weight * load(row + c));
  }
}

inline void tile_maximum(const float* image, const Tile& tile, int64_t channels, float* row) {
  for (int64_t c = 0; c < channels; c += lanes) {
    Vector best = Vector{} - __builtin_inff();
    for (int y = tile.top; y < tile.bottom; ++y) {
      for (int x = tile.left; x < tile.right; ++x) {
        const Vector value = load(image + tile.offset + y * tile.row_stride + x * tile.pixel_stride + c);
        const auto is_number = value >= -__builtin_inff();
        best = ((value > best) | ~is_number) ? value : best;
      }
    }
    store(row + c, best);
  }
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
