#pragma once

#include "lanner/models/families/rfdetr/mask_head.h"
#include "lanner/models/families/rfdetr/targets.h"

namespace lanner::rfdetr {

/// A stage's map and an image's masks, at that image's MaskPoints. No whole mask is ever formed in training.
class PointSample {
 public:
  /// map: one image's, [1, H, W, width].
  PointSample(const Tensor& map, const DetrTargets& targets, size_t stage, const Execution& execution);

  /// The cross-entropy plus the Dice loss of each query against each object: [queries, objects].
  Tensor costs(const MaskHead& head, const Tensor& states) const;
  /// The same two, summed over pairs of a query and an object.
  std::pair<Tensor, Tensor> losses(const MaskHead& head, const Tensor& states, const Tensor& objects) const;

 private:
  const MaskPoints* points_;
  Execution execution_;
  Tensor features_;  ///< [points, width]
  Tensor labels_;    ///< uint8 [objects, points]
  Tensor has_mask_;  ///< [objects]
};

}  // namespace lanner::rfdetr
