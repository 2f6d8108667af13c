#pragma once

#include <span>
#include <vector>

#include "lanner/models/detector.h"
#include "lanner/models/families/rcnn/anchors.h"
#include "lanner/models/families/rcnn/box_coder.h"

namespace lanner::rcnn {

constexpr BoxCoder anchor_coder{1, 1};
constexpr BoxCoder roi_coder{10, 5};

/// An anchor or RoI that a loss looks at.
struct Example {
  int64_t id = 0;  ///< the anchor's number; for an RoI, that of the anchor it came from
  Box box;
  int label = 0;  ///< 0 for background, else 1 + the class index
  Deltas target{};
  int object = -1;  ///< into the scene, for a positive
};

struct RcnnTargets : Targets {
  Scene scene;
  std::vector<Example> anchors;  ///< in the order of their ids
};

/// Matches anchors to objects and draws the quota. Each object visits only the anchors that it touches, and memory
/// does not grow with anchors x objects.
std::vector<Example> sample_anchors(const std::vector<AnchorGrid>& grids, const Scene& scene, Quota quota);

/// Adds the objects' own boxes to `proposals`, of which `id` and `box` are set, then matches and draws the quota.
/// The draw is keyed by id, so two proposals that swap rank through rounding do not change it.
std::vector<Example> sample_rois(std::vector<Example> proposals, const Scene& scene, Quota quota);

}  // namespace lanner::rcnn
