#include "lanner/dataset/stacked_classes.h"

#include <map>

#include "lanner/geometry/box_grid.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

/// Visits each two objects of an image whose boxes overlap by more than `least_iou`.
template <typename Visit>
void for_overlapping(const Split& split, double least_iou, const Visit& visit) {
  for (const LabelledImage& image : split.images) {
    BoxGrid earlier(image.objects);
    for (size_t i = 0; i < image.objects.size(); ++i) {
      const Instance& one = image.objects[i];
      if (one.crowd) continue;
      for (const size_t index : earlier.near(one.box)) {
        if (iou(one, image.objects[index]) > least_iou) visit(one, image.objects[index]);
      }
      earlier.add(one.box, i);
    }
  }
}

std::map<int, int64_t> objects_by_class(const Split& split) {
  std::map<int, int64_t> objects;
  for (const LabelledImage& image : split.images) {
    for (const Instance& one : image.objects) objects[one.class_index] += one.crowd ? 0 : 1;
  }
  return objects;
}

/// Whether their masks' IoU is under a half, within the first one's box.
bool lie_apart(const Instance& one, const Instance& other) {
  constexpr int side = 128;
  if (!has_mask(one.mask) || !has_mask(other.mask)) return false;
  const Affine frame_from_image =
      Affine{side / one.box.width(), side / one.box.height()} * Affine{1, 1, -one.box.x1, -one.box.y1};
  const Rle own = warp(one.mask, frame_from_image, {side, side});
  const Rle theirs = warp(other.mask, frame_from_image, {side, side});
  return 3 * rle_intersection(own, theirs) < rle_area(own) + rle_area(theirs);
}

}  // namespace

ClassPairs stacked_classes(const Split& split, bool by_masks) {
  std::map<int, int64_t> objects = objects_by_class(split);
  std::map<std::pair<int, int>, int64_t> stacks;
  for_overlapping(split, one_object_iou, [&](const Instance& one, const Instance& other) {
    const bool is_a_copy = one.class_index == other.class_index && one.box == other.box;
    if (!is_a_copy && !(by_masks && lie_apart(one, other))) ++stacks[std::minmax(one.class_index, other.class_index)];
  });
  ClassPairs pairs;
  for (const auto& [classes, count] : stacks) {
    const int64_t rarer = std::min(objects[classes.first], objects[classes.second]);
    if (count >= std::min<int64_t>(2, rarer) && 20 * count >= rarer) pairs.insert(classes);
  }
  return pairs;
}

bool objects_cross(const Split& split) {
  std::map<int, int64_t> crossing;
  for_overlapping(split, 0.5, [&](const Instance& one, const Instance& other) {
    if (!lie_apart(one, other)) return;
    ++crossing[one.class_index];
    ++crossing[other.class_index];
  });
  std::map<int, int64_t> objects = objects_by_class(split);
  return std::ranges::any_of(
      crossing, [&](const auto& entry) { return entry.second >= 3 && 20 * entry.second >= objects[entry.first]; });
}

}  // namespace lanner
