#include "lanner/metrics/overlaps.h"

#include <algorithm>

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
  }
  return truth_.size() - truth.size();
}

void ShapeOverlaps::add_detection(std::span<const ShapedTruth> truth, size_t first_object,
                                  const ShapedDetection& found) {
  const double own = shape_->area(found.shapes);
  for (size_t i = 0; i < truth.size(); ++i) {
    if (truth[i].object.class_index != found.object.class_index) continue;
    const double iou = shape_->overlap(found.shapes, own, truth[i].shapes, truth_areas_[first_object + i]);
    if (iou >= 0.5) matches_.push_back({areas_.size(), first_object + i, iou});  // no threshold is lower
  }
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
  return {[this](size_t i) { return areas_[i]; }, iou};
}

Metrics ShapeOverlaps::metrics(ScoredObjects detections, int class_count) const {
  return evaluate_overlaps(truth_, detections, class_count, overlap());
}

void ShapeOverlaps::pack_into(std::string& bytes) const {
  pack(bytes, matches_);
  pack(bytes, truth_);
  pack(bytes, truth_areas_);
  pack(bytes, areas_);
}

void ShapeOverlaps::add_packed(std::string_view& bytes) {
  std::vector<Match> theirs;
  unpack(bytes, theirs);
  for (const auto& [detection, object, iou] : theirs)
    matches_.push_back({areas_.size() + detection, truth_.size() + object, iou});
  unpack(bytes, truth_);
  unpack(bytes, truth_areas_);
  unpack(bytes, areas_);
}

std::vector<TruthObject> truth_of(const Split& split) {
  std::vector<TruthObject> truth;
  for (int image = 0; image < std::ssize(split.images); ++image) {
    for (const Instance& object : split.images[image].objects) truth.push_back(truth_object(object, image));
  }
  return truth;
}

std::vector<ShapedTruth> shaped_truth_of(const Shape& shape, const LabelledImage& image, int image_index) {
  std::vector<ShapedTruth> truth;
  for (const Instance& object : image.objects) {
    ShapedTruth& own = truth.emplace_back(truth_object(object, image_index), shape.as_truth(object, image.file.size));
    own.object.crowd = own.shapes.crowd;
  }
  return truth;
}

}  // namespace lanner
