#include "lanner/kernels/fused.h"

namespace lanner::kernels {

void stage_window(const SimdKernels& simd, const LazyImage& image, const ImageShape& shape, const Window& window,
                  float* into) {
  const int64_t spacing = window.spacing;
  const int64_t stride = window.pixel_stride;
  const int64_t pixels = std::min(shape.width, divide_up(window.columns + window.left, spacing));
  for (int64_t y = window.top; y < window.top + window.rows; ++y, into += window.columns * stride) {
    const bool is_real = y >= 0 && y % spacing == 0 && y / spacing < shape.height;
    float* first = into - window.left * stride;
    float* end = into + window.columns * stride;
    std::fill(into, is_real && spacing == 1 ? first : end, 0.0F);
    if (!is_real) continue;
    if (spacing == 1) std::fill(first + pixels * stride, end, 0.0F);
    const int64_t offset = shape.offset(window.image, y / spacing, 0);
    if (image.scale == nullptr && spacing * stride == shape.channels && window.channels == shape.channels) {
      std::copy_n(image.values + offset, pixels * stride, first);
    } else {
      simd.stage(image, {offset, pixels, shape.channels, window.first_channel, window.channels},
                 {first, simd.panel, spacing * stride});
    }
  }
}

NormSums sum_of_rows(const float* rows, int64_t count, int64_t row_stride, int64_t width) {
  NormSums sums(width);
  for (const float* row = rows; row < rows + count * row_stride; row += row_stride) {
    for (int64_t i = 0; i < width; ++i) sums[i] += row[i];
  }
  return sums;
}

}  // namespace lanner::kernels
