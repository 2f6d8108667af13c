#pragma once

#include <algorithm>
#include <cstdint>

#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels {

/// The shape of dense channels-last floats: [batch, height, width, channels].
struct ImageShape {
  int64_t batch = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;

  int64_t pixels() const { return batch * height * width; }
  int64_t offset(int64_t image, int64_t y, int64_t x) const { return ((image * height + y) * width + x) * channels; }

  /// The `rows` x `columns` pixels from (y, x) on, which may lie partly outside.
  Tile tile(int64_t image, int64_t y, int64_t x, int64_t rows, int64_t columns) const {
    const auto within = [](int64_t value, int64_t side) {
      return static_cast<int>(std::clamp<int64_t>(value, 0, side));
    };
    return {offset(image, y, x), width * channels,          channels, within(-y, rows), within(height - y, rows),
            within(-x, columns), within(width - x, columns)};
  }
};

}  // namespace lanner::kernels
