#pragma once

#include "lanner/models/families/rcnn/device_sampling.h"

namespace lanner::rcnn {

/// Notes that the layer has `rows` for the background, and then as many for each class.
void mark_by_class(const Layer& layer, int64_t rows);

/// RoIAlign, each box from the level that suits its size. boxes: [N, R, 4] -> [N * R, C, bins, bins].
Tensor pool_rois(const Pyramid& pyramid, const Tensor& boxes, int64_t bins, const Options& options, Kernels kernels);

/// Each image's RoIs, drawn on the host after one copy from the device.
std::vector<std::vector<Example>> sample_rois_on_host(const Proposals& proposals,
                                                      std::span<const RcnnTargets* const> targets, Quota quota);

/// The second stage: classifies RoIs and refines their boxes. Output 0 is the background.
class BoxHead {
 public:
  BoxHead(Parameters& store, const Options& options, int64_t classes);

  /// Appends the two losses.
  void train(const Pyramid& pyramid, const SampledRois& rois, Kernels kernels, std::vector<LossTerm>& losses) const;
  Detections detect(const Pyramid& pyramid, const Proposals& proposals, const ImageBatch& images, int64_t rows,
                    Kernels kernels) const;
  static constexpr double least_score = 0.05;

 private:
  /// boxes: [N, R, 4] -> logits [N * R, 1 + classes] and deltas [N * R, 4 (1 + classes)].
  std::pair<Tensor, Tensor> run(const Pyramid& pyramid, const Tensor& boxes, Kernels kernels) const;

  Options options_;
  int64_t classes_;
  Layer first_;
  Layer second_;
  Layer logits_;
  Layer deltas_;
};

/// Gives each RoI a 28x28 map of its own class. As in the box head, output 0 is the background's.
class MaskHead {
 public:
  MaskHead(Parameters& store, const Options& options, int64_t classes);

  /// The sum over images of the mean loss of their positive RoIs that have a mask.
  Tensor loss(const Pyramid& pyramid, const std::vector<std::vector<Example>>& rois,
              std::span<const RcnnTargets* const> targets, Kernels kernels) const;

  /// The same with fixed shapes: it runs the whole quota, since only the device knows how much of that is in use.
  Tensor loss(const Pyramid& pyramid, const SampledRois& rois, std::span<const RcnnTargets* const> targets,
              const Execution& execution) const;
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
