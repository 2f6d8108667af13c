#pragma once

#include "lanner/models/pixels.h"
#include "lanner/models/yolov6/blocks.h"

namespace lanner::yolov6 {

/// EfficientRep: a stem and four stages of RepVGG blocks, then spatial pyramid pooling.
class Backbone {
 public:
  static constexpr PixelScaling scaling{.mean = {0, 0, 0}, .deviation = {1, 1, 1}, .padding = 114.0F / 255};

  Backbone(Parameters& store, int64_t width);

  /// The four stages' outputs, at strides 4 to 32, with 2 to 16 times the width in channels.
  std::vector<Tensor> operator()(const ImageBatch& images, Pass pass, Recompute recompute) const;

 private:
  struct Stage {
    Rep halving;
    Stack stack;
  };

  Tensor pool(const Tensor& input, Pass pass) const;

  Rep stem_;
  std::vector<Stage> stages_;
  std::vector<BatchNormConv> pooling_;  ///< cv1 to cv7
};

}  // namespace lanner::yolov6
