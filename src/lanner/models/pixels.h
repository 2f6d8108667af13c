#pragma once

#include <array>

#include "lanner/models/detector.h"

namespace lanner {

/// A network reads (pixel / 255 - mean) / deviation, by channel, and `padding` where there is no image.
struct PixelScaling {
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  float padding = 0;
  bool bgr = false;
};

/// The colour, in 0..1, that a network cannot tell from padding.
std::array<float, 3> padding_rgb(const PixelScaling& scaling);

/// Float [N, 3, H, W], in the layout that suits the kernels.
Tensor scaled_pixels(const ImageBatch& images, const PixelScaling& scaling, Kernels kernels);

}  // namespace lanner
