#pragma once

#include <functional>
#include <span>

#include "lanner/kernels/conv.h"

namespace lanner::kernels {

/// A convolution's scaled weights as the right side of a product, [depth, columns], made one panel at a time.
struct WeightMatrix {
  int64_t depth = 0;
  int64_t columns = 0;
  /// Writes the panel that starts at `column`: [depth, panel], zero past the last column.
  std::function<void(int64_t column, float* into)> pack_panel;
};

/// Rows are (y, x, input channel); columns are output channels.
WeightMatrix forward_weights(const Convolution& conv);

/// Rows are (tap, output channel) over `taps`, each y * kernel + x; columns are input channels.
WeightMatrix backward_weights(const Convolution& conv, std::span<const int64_t> taps);

}  // namespace lanner::kernels
