#pragma once

#include "lanner/models/detector.h"
#include "lanner/models/families/rfdetr/parts.h"

namespace lanner::rfdetr {

/// The random places at which one stage's masks are judged in one image. Of its `count` for each mask, three quarters
/// are the least certain of 3 x `count` candidates, and the rest follow those. The matcher reads the first `count`.
struct MaskPoints {
  int64_t count = 0;
  std::vector<float> places;    ///< [points, 2]: x and y, as shares of the canvas
  std::vector<uint8_t> labels;  ///< [objects, points]: whether each is in the object's mask

  int64_t candidates() const { return 3 * count; }
  int64_t uncertain() const { return 3 * count / 4; }
  int64_t total() const { return candidates() + count - uncertain(); }
};

/// Boxes are corners, as shares of the canvas.
struct DetrTargets : Targets {
  std::vector<Box> boxes;
  std::vector<int64_t> classes;
  std::vector<float> has_mask;  ///< 1 or 0
  std::vector<Box> crowds;
  std::vector<MaskPoints> points;  ///< for each stage; none without a mask head

  int64_t count() const { return std::ssize(boxes); }
};

/// How many objects each of these images is padded to: at least one, and on a device a round number, so that a step's
/// shapes seldom change.
int64_t object_slots(std::span<const DetrTargets* const> images, Device device);

std::unique_ptr<DetrTargets> targets_of(const Scene& scene, const Variant& variant);

}  // namespace lanner::rfdetr
