#pragma once

#include "lanner/models/families/rfdetr/mask_head.h"
#include "lanner/models/families/rfdetr/targets.h"

namespace lanner::rfdetr {

/// A stage's maps and the masks of a run of images, at those images' MaskPoints. No whole mask is formed in training.
class PointSample {
 public:
  /// maps: [n, H, W, width], of the batch's images from `first` on.
  PointSample(const Tensor& maps, std::span<const DetrTargets* const> batch, int64_t first, size_t stage,
              const Execution& execution);

  /// Its images' part of a tensor that begins with all the batch's.
  Tensor part_of(const Tensor& all) const { return all.narrow(0, first_, labels_.size(0)); }
  /// Of an image, with the spare ones.
  int64_t objects() const { return labels_.size(1); }

  /// The cross-entropy plus the Dice loss of each query against each object: [n, queries, objects].
  Tensor costs(const MaskHead& head, const Tensor& states) const;
  /// The same two as [2], summed over pairs of a query and an object. states: [n, pairs, width]; the rest: [n, pairs].
  Tensor losses(const MaskHead& head, const Tensor& states, const Tensor& objects, const Tensor& weights) const;

 private:
  MaskPoints counts_;  ///< without the points themselves
  int64_t first_;
  Execution execution_;
  Tensor features_;  ///< [n, points, width]
  Tensor labels_;    ///< uint8 [n, objects, points]
  Tensor has_mask_;  ///< [n, objects]
};

}  // namespace lanner::rfdetr
