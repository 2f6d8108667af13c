#include "lanner/metrics/overlaps.h"

#include <algorithm>
#include <numbers>

#include "lanner/base/packing.h"
#include "lanner/dataset/dataset.h"

namespace lanner {
namespace {

TruthObject truth_object(const Instance& object, int image_index) {
  return {image_index, object.class_index, coco_box(object.box), object.area, object.crowd};
}

}  // namespace

size_t ShapeOverlaps::add_truth(std::span<const ShapedTruth> truth) {
  for (const auto& [object, shapes] : truth) {
    truth_.push_back(object);
    truth_areas_.push_back(shape_->area(shapes));
    if (has_deviations()) deviations_.add_object(object.class_index);
    stated_areas_ += shapes.pose && shapes.pose->area > 0 && !object.crowd && !object.ignored ? 1 : 0;
  }
  return truth_.size() - truth.size();
}

void ShapeOverlaps::add_detection(std::span<const ShapedTruth> truth, size_t first_object,
                                  const ShapedDetection& found) {
  const double own = shape_->area(found.shapes);
  std::optional<size_t> nearest;
  double least = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    if (truth[i].object.class_index != found.object.class_index) continue;
    const double iou = shape_->overlap(found.shapes, own, truth[i].shapes, truth_areas_[first_object + i]);
    if (iou >= 0.5) matches_.push_back({areas_.size(), first_object + i, iou});  // no threshold is lower
    if (!has_deviations() || truth[i].object.crowd || truth[i].object.ignored) continue;
    // Points are measured wherever the box is right too, or only the good ones would be.
    const double by_box = shape_->task == Task::keypoints ? lanner::iou(found.shapes.box, truth[i].shapes.box) : 0;
    if (std::max(iou, by_box) < 0.5 || iou + by_box <= least) continue;
    nearest = i;
    least = iou + by_box;
  }
  if (nearest) deviations_.offer(first_object + *nearest, truth[*nearest].shapes, found.shapes, found.object.score);
  areas_.push_back(found.area);
}

Overlap ShapeOverlaps::overlap() const {
  std::vector<bool> has_match(areas_.size());
  for (const Match& match : matches_) has_match[match.detection] = true;
  const auto iou = [this, has_match](size_t detection, size_t object) -> double {
    if (!has_match[detection]) return 0;
    const auto own = std::ranges::equal_range(matches_, detection, {}, &Match::detection);
    const auto found = std::ranges::find(own, object, &Match::object);
    return found == own.end() ? 0 : found->iou;
  };
  return {[this](size_t i) { return areas_[i]; }, iou, shape_->task == Task::keypoints};
}

Metrics ShapeOverlaps::metrics(ScoredObjects detections, int class_count, const Skeletons& skeletons) const {
  Metrics metrics = evaluate_overlaps(truth_, detections, class_count, overlap());
  metrics.stated_areas = stated_areas_;
  if (has_deviations()) deviations_.add_to(metrics, skeletons);
  return metrics;
}

void ShapeOverlaps::pack_into(std::string& bytes) const {
  pack(bytes, matches_);
  pack(bytes, truth_);
  pack(bytes, truth_areas_);
  pack(bytes, areas_);
  pack(bytes, stated_areas_);
  deviations_.pack_into(bytes);
}

void ShapeOverlaps::add_packed(std::string_view& bytes) {
  std::vector<Match> theirs;
  unpack(bytes, theirs);
  for (const auto& [detection, object, iou] : theirs)
    matches_.push_back({areas_.size() + detection, truth_.size() + object, iou});
  unpack(bytes, truth_);
  unpack(bytes, truth_areas_);
  unpack(bytes, areas_);
  int64_t stated = 0;
  unpack(bytes, stated);
  stated_areas_ += stated;
  deviations_.add_packed(bytes);
}

std::vector<TruthObject> truth_of(const Split& split) {
  std::vector<TruthObject> truth;
  for (int image = 0; image < std::ssize(split.images); ++image) {
    for (const Instance& object : split.images[image].objects) truth.push_back(truth_object(object, image));
  }
  return truth;
}

std::vector<ShapedTruth> shaped_truth_of(const Shape& shape, const LabelledImage& image, int image_index,
                                         bool states_areas) {
  std::vector<ShapedTruth> truth;
  for (const Instance& object : image.objects) {
    ShapedTruth& own = truth.emplace_back(truth_object(object, image_index), shape.as_truth(object, image.file.size));
    (shape.task == Task::keypoints ? own.object.ignored : own.object.crowd) = own.shapes.crowd;
    if (states_areas && !object.pose) own.shapes.area = object.area;
    if (own.shapes.area > 0) own.object.area = own.shapes.area;
  }
  return truth;
}

OrientedBox oriented_from(std::span<const double> numbers) {
  const auto at = [&](size_t i) { return static_cast<float>(numbers[i]); };
  return {at(0), at(1), at(2), at(3), static_cast<float>(numbers[4] * std::numbers::pi / 180)};
}

}  // namespace lanner
