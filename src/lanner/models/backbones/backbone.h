#pragma once

#include <array>
#include <vector>

#include "lanner/models/detector.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/roi_align.h"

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

/// A backbone under a feature pyramid network, which has a level for each of its own from stride 2^`first_level` on.
class Fpn {
 public:
  Fpn(Parameters& store, std::unique_ptr<Backbone> backbone, int first_level, int64_t channels);

  const Backbone& backbone() const { return *backbone_; }
  Pyramid operator()(const ImageBatch& images, const Execution& execution) const;

 private:
  std::unique_ptr<Backbone> backbone_;
  int first_level_;
  std::vector<Layer> laterals_;
  std::vector<Layer> outputs_;
};

/// The pyramid's levels, and one more made of every second cell of the last.
std::vector<Tensor> with_level_6(const Pyramid& pyramid);

}  // namespace lanner
