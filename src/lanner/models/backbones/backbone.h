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

/// One of the maps that a backbone gives.
struct FeatureLevel {
  int64_t channels = 0;
  int stride = 0;       ///< in canvas pixels
  bool frozen = false;  ///< nothing that it depends on is trained
};

/// The part of a model that turns pixels into maps of features. It declares its tensors in its model's Parameters.
class Backbone {
 public:
  virtual ~Backbone() = default;

  virtual PixelScaling scaling() const = 0;
  /// Finest first.
  virtual const std::vector<FeatureLevel>& levels() const = 0;
  /// [N, channels, H / stride, W / stride] for each level. `norm_group` is as in Pass.
  virtual std::vector<Tensor> features(const ImageBatch& images, const Execution& execution,
                                       int64_t norm_group) const = 0;
};

}  // namespace lanner
