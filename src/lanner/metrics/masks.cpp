#include "lanner/metrics/masks.h"

#include "lanner/base/packing.h"
#include "lanner/geometry/coco_fill.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// Whether neither ends before the other begins.
bool could_share(const Rle& a, const Rle& b) {
  const auto end_of = [](const Rle& rle) { return pixel_count(rle.size) - (rle.runs.size() % 2 == 1 ? rle.runs.back() : 0); };
  return !a.runs.empty() && !b.runs.empty() && a.runs[0] < end_of(b) && b.runs[0] < end_of(a);
}

struct PackedOverlap {
  size_t detection;
  size_t object;
  double iou;
};

}  // namespace

void MaskEvaluation::add_image(std::span<const MaskedTruth> truth, std::span<const MaskedDetection> detections) {
  constexpr double lowest_threshold = 0.5;
  std::vector<int64_t> areas;
  for (const MaskedTruth& one : truth) areas.push_back(rle_area(one.mask));
  for (const MaskedDetection& found : detections) {
    const int64_t own = rle_area(found.mask);
    for (size_t i = 0; i < truth.size(); ++i) {
      const auto& [object, mask] = truth[i];
      const int64_t least_whole = object.crowd ? own : std::max(own, areas[i]);
      if (object.class_index != found.object.class_index || !could_share(found.mask, mask) || 2 * std::min(own, areas[i]) < least_whole) continue;
      const int64_t shared = rle_intersection(found.mask, mask);
      const int64_t whole = object.crowd ? own : own + areas[i] - shared;
      const double overlap = static_cast<double>(shared) / static_cast<double>(whole);
      if (overlap >= lowest_threshold) ious_[{detections_.size(), truth_.size() + i}] = overlap;
    }
    detections_.push_back(found.object);
    areas_.push_back(found.area);
  }
  for (const MaskedTruth& one : truth) truth_.push_back(one.object);
}

Metrics MaskEvaluation::metrics(int class_count) const {
  const auto overlap = [&](size_t detection, size_t object) {
    const auto found = ious_.find({detection, object});
    return found == ious_.end() ? 0 : found->second;
  };
  return evaluate_overlaps(truth_, detections_, class_count, {[&](size_t i) { return areas_[i]; }, overlap});
}

void MaskEvaluation::pack_into(std::string& bytes) const {
  pack(bytes, ious_.size());
  for (const auto& [pair, overlap] : ious_) pack(bytes, PackedOverlap{pair.first, pair.second, overlap});
  pack(bytes, truth_);
  pack(bytes, detections_);
  pack(bytes, areas_);
}

void MaskEvaluation::add_packed(std::string_view& bytes) {
  std::vector<PackedOverlap> overlaps;
  unpack(bytes, overlaps);
  for (const auto& [detection, object, overlap] : overlaps)
    ious_[{detections_.size() + detection, truth_.size() + object}] = overlap;
  unpack(bytes, truth_);
  unpack(bytes, detections_);
  unpack(bytes, areas_);
}

MaskedTruth box_as_region(TruthObject object, Size image) {
  const auto [x, y, width, height] = object.box;
  const std::vector<std::vector<double>> outline{{x, y, x + width, y, x + width, y + height, x, y + height}};
  object.crowd = true;
  return {object, coco_fill(outline, image)};
}

}  // namespace lanner
