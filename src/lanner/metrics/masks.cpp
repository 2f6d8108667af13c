#include "lanner/metrics/masks.h"

#include <algorithm>

#include "lanner/base/packing.h"
#include "lanner/dataset/dataset.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// Whether neither ends before the other begins.
bool could_share(const Rle& a, const Rle& b) {
  const auto end_of = [](const Rle& rle) {
    return pixel_count(rle.size) - (rle.runs.size() % 2 == 1 ? rle.runs.back() : 0);
  };
  return !a.runs.empty() && !b.runs.empty() && a.runs[0] < end_of(b) && b.runs[0] < end_of(a);
}

TruthObject truth_object(const Instance& object, int image_index) {
  return {image_index, object.class_index, coco_box(object.box), object.area, object.crowd};
}

}  // namespace

size_t MaskOverlaps::add_truth(std::span<const MaskedTruth> truth) {
  for (const auto& [object, mask] : truth) {
    truth_.push_back(object);
    truth_pixels_.push_back(rle_area(mask));
  }
  return truth_.size() - truth.size();
}

void MaskOverlaps::add_detection(std::span<const MaskedTruth> truth, size_t first_object,
                                 const MaskedDetection& found) {
  // No threshold is below a half.
  for (size_t i = 0; i < truth.size(); ++i) {
    const auto& [object, mask] = truth[i];
    if (object.class_index != found.object.class_index || !could_share(found.mask, mask)) continue;
    const int64_t own = rle_area(found.mask);
    const int64_t theirs = truth_pixels_[first_object + i];
    if (2 * theirs < own || (2 * own < theirs && !object.crowd)) continue;
    const int64_t shared = rle_intersection(found.mask, mask);
    const double iou = static_cast<double>(shared) / static_cast<double>(object.crowd ? own : own + theirs - shared);
    if (iou >= 0.5) matches_.push_back({areas_.size(), first_object + i, iou});
  }
  areas_.push_back(found.area);
}

Overlap MaskOverlaps::overlap() const {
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

Metrics MaskOverlaps::metrics(ScoredObjects detections, int class_count) const {
  return evaluate_overlaps(truth_, detections, class_count, overlap());
}

void MaskOverlaps::pack_into(std::string& bytes) const {
  pack(bytes, matches_);
  pack(bytes, truth_);
  pack(bytes, truth_pixels_);
  pack(bytes, areas_);
}

void MaskOverlaps::add_packed(std::string_view& bytes) {
  std::vector<Match> theirs;
  unpack(bytes, theirs);
  for (const auto& [detection, object, iou] : theirs)
    matches_.push_back({areas_.size() + detection, truth_.size() + object, iou});
  unpack(bytes, truth_);
  unpack(bytes, truth_pixels_);
  unpack(bytes, areas_);
}

MaskedTruth box_as_region(TruthObject object, Size image) {
  const auto [x, y, width, height] = object.box;
  const std::vector<std::vector<double>> outline{{x, y, x + width, y, x + width, y + height, x, y + height}};
  object.crowd = true;
  return {object, coco_fill(outline, image)};
}

std::vector<TruthObject> truth_of(const Split& split) {
  std::vector<TruthObject> truth;
  for (int image = 0; image < std::ssize(split.images); ++image) {
    for (const Instance& object : split.images[image].objects) truth.push_back(truth_object(object, image));
  }
  return truth;
}

std::vector<MaskedTruth> masked_truth_of(const LabelledImage& image, int image_index) {
  std::vector<MaskedTruth> truth;
  for (const Instance& object : image.objects) {
    const TruthObject own = truth_object(object, image_index);
    truth.push_back(has_mask(object.mask) ? MaskedTruth{own, coco_fill(object.mask, image.file.size)}
                                          : box_as_region(own, image.file.size));
  }
  return truth;
}

}  // namespace lanner
