#pragma once

#include "lanner/models/families/rcnn/box_head.h"

namespace lanner::rcnn {

/// Gives each RoI a 28x28 map of its own class. As in the box head, output 0 is the background's.
class MaskHead {
 public:
  MaskHead(Parameters& store, const Options& options, int64_t classes);

  /// The sum over images of the mean loss of their positive RoIs that have a mask.
  Tensor loss(const Pyramid& pyramid, const std::vector<std::vector<Example>>& rois,
              std::span<const RcnnTargets* const> targets, Kernels kernels) const;

  MaskSource masks(const Pyramid& pyramid, const Detections& detections, Kernels kernels) const;

 private:
  /// pooled: [R, C, 14, 14]; labels: int64 [R] -> logits [R, 28, 28].
  Tensor run(Tensor pooled, const Tensor& labels, Kernels kernels) const;

  Options options_;
  std::vector<Layer> convs_;
  Layer upsampler_;
  Layer logits_;
};

}  // namespace lanner::rcnn
