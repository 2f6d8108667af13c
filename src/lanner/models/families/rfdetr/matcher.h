#pragma once

#include "lanner/models/families/rfdetr/decoder.h"
#include "lanner/models/families/rfdetr/mask_losses.h"

namespace lanner::rfdetr {

/// Of each term, in the matching costs and in the losses alike. The class term has 2 in the first and 1 in the second.
constexpr double l1_weight = 5;
constexpr double giou_weight = 2;
constexpr double mask_weight = 5;

/// A batch's forward pass, up to its matching.
struct TrainingPass {
  std::vector<const DetrTargets*> targets;
  std::vector<Stage> stages;
  Kernels kernels = Kernels::tuned;
  const MaskHead* mask_head = nullptr;
  /// By stage, where there is a mask head. An image with no object may be in none of them.
  std::vector<std::vector<PointSample>> samples;

  /// One field of every stage: [stages, images, rows, its width].
  Tensor stacked(Tensor Stage::* field) const;
};

/// A row of a stage is matched to the object with this index in its image, or is one of these.
constexpr int64_t unmatched = -1;
constexpr int64_t in_a_crowd = -2;  ///< unmatched, with its centre in a region to ignore

/// All on the device. An image's pairs of a query and an object come first, and spare ones fill the rest.
struct Matches {
  Tensor objects;  ///< int64 [stages, images, rows]
  Tensor rows;     ///< int64 [stages, images, pairs]: each pair's row in its image
  Tensor weights;  ///< [images, pairs]: 1, or 0 for a spare pair
  Tensor classes;  ///< int64 [images, objects]
  Tensor corners;  ///< [images, objects, 4]; a spare object covers the canvas
};

/// Hungarian matching, for each stage, image and group by itself. Objects beyond a group's queries stay unmatched.
/// It runs on the host's threads, in the device's queue. logits, boxes: the pass's, stacked.
Matches match(const TrainingPass& pass, const Tensor& logits, const Tensor& boxes);

}  // namespace lanner::rfdetr
