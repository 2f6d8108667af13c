#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/families/yolov6/blocks.h"

namespace lanner::yolov6 {

/// A stem and four stages of RepVGG blocks, then spatial pyramid pooling. Its levels have strides 4 to 32, and 2 to 16
/// times the width in channels.
class EfficientRep final : public Backbone {
 public:
  EfficientRep(Parameters& store, int64_t width);

  PixelScaling scaling() const override { return {.mean = {0, 0, 0}, .deviation = {1, 1, 1}, .padding = 114.0F / 255}; }
  const std::vector<FeatureLevel>& levels() const override { return levels_; }
  std::vector<Tensor> features(const ImageBatch& images, const Execution& execution, int64_t norm_group) const override;

 private:
  struct Stage {
    Rep halving;
    Stack stack;
  };

  Tensor pool(const Tensor& input, Pass pass) const;

  std::vector<FeatureLevel> levels_;
  Rep stem_;
  std::vector<Stage> stages_;
  std::vector<BatchNormConv> pooling_;  ///< cv1 to cv7
};

}  // namespace lanner::yolov6
