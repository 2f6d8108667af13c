#pragma once

#include <optional>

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
  const MaskHead* mask_head = nullptr;
  /// By stage and then by image, where there is a mask head. Nothing for an image with no object.
  std::vector<std::vector<std::optional<PointSample>>> samples;

  int64_t image_rows() const { return stages[0].boxes.size(0) / std::ssize(targets); }
};

/// A row of a stage is matched to the object with this index in its image, or is one of these.
constexpr int64_t unmatched = -1;
constexpr int64_t in_a_crowd = -2;  ///< unmatched, with its centre in a region to ignore

using Matches = std::vector<int64_t>;

/// Hungarian matching, for each stage, image and group by itself. Objects beyond a group's queries stay unmatched.
/// It runs on the host's threads, after one wait for the device.
std::vector<Matches> match(const TrainingPass& pass);

}  // namespace lanner::rfdetr
