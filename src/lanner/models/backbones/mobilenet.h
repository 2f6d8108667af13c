#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/family.h"

namespace lanner {

/// MobileNetV4-Conv-S without its last, 960-channel layer, under timm's names. All of it is trained.
class MobileNet final : public Backbone {
 public:
  /// Its levels go from `first_stride`, 4 or 8, to 32.
  MobileNet(Parameters& store, int first_stride);

  PixelScaling scaling() const override;
  const std::vector<FeatureLevel>& levels() const override { return levels_; }
  std::vector<Tensor> features(const ImageBatch& images, const Execution& execution, int64_t norm_group) const override;

 private:
  std::vector<std::vector<ConvChain>> stages_;  ///< one for each level
  std::vector<FeatureLevel> levels_;
};

PublishedWeights mobilenet_weights();
KeyScheme mobilenet_scheme();

}  // namespace lanner
