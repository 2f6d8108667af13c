#pragma once

#include <span>

#include "lanner/kernels/image.h"
#include "lanner/kernels/parallel.h"

// Channel counts here are multiples of channel_multiple.

namespace lanner::kernels {

/// The maximum over 3x3 windows at stride 2, padded by 1.
void max_pool(const ImageShape& shape, const float* input, float* output,
              const SimdKernels& simd = best_simd_kernels());

/// One level of a feature pyramid.
struct Level {
  ImageShape shape;
  float* data = nullptr;
  float scale = 1;  ///< cells per canvas pixel
};

/// RoIAlign, in either form of lanner::roi_align.
struct RoiSampling {
  std::span<const Level> levels;
  std::span<const float> boxes;            ///< [images, rois, 4]: x1 y1 x2 y2 in canvas pixels
  std::span<const int64_t> level_indices;  ///< [images, rois]
  int64_t bins = 7;
  const SimdKernels* simd = &best_simd_kernels();
  bool aligned = false;
};

/// output: [images * rois, bins, bins, channels].
void roi_align(const RoiSampling& sampling, float* output);

/// Adds the gradient to the levels' data.
void add_roi_align_gradient(const RoiSampling& sampling, const float* output_gradient);

}  // namespace lanner::kernels
