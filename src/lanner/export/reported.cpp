#include "lanner/export/reported.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/zeros.h>

#include <numbers>

#include "lanner/ops/oriented.h"

namespace lanner::exporting {
namespace {

/// table: [classes, ...]; class_indices: [N, K] -> [N x K, ...].
Tensor looked_up(const Tensor& table, const Tensor& class_indices) {
  return table.index_select(0, class_indices.flatten());
}

Tensor calibrated_scores(const Detections& found, std::span<const ScoreCurve> calibration) {
  const auto of_class = [&](double ScoreCurve::* member, double factor) {
    std::vector<float> values;
    for (const ScoreCurve& curve : calibration) values.push_back(static_cast<float>(curve.*member * factor));
    return looked_up(upload(values, at::kCPU), found.class_indices).view(found.scores.sizes());
  };
  // Each part is bounded by itself, since in fp16 a score can be 1, and the odds can overflow.
  const auto log_of = [](const Tensor& part) { return part.clamp_min(ScoreCurve::margin).log2(); };
  const Tensor logits =
      (log_of(found.scores) - log_of(found.scores.neg() + 1)) * of_class(&ScoreCurve::slope, std::numbers::ln2) +
      of_class(&ScoreCurve::shift, 1);
  return logits.sigmoid() * (1 - ScoreCurve::own_share) + found.scores * ScoreCurve::own_share;
}

/// The best `count` rows by new scores, of which 0 takes a row away.
Detections ranked_by(const Detections& found, const Tensor& scores, int64_t count) {
  const auto [best, order] = scores.topk(count, 1);
  const Kept kept{order, best.gt(0)};
  Detections ranked{select(found.boxes, kept), best, select(found.class_indices, kept), kept.valid.sum(1), found.masks};
  using OfRows = decltype(Detections::keypoints);
  const auto in_order = [indices = order](const OfRows& source) -> OfRows {
    return [=](int64_t image, const PickRows& pick) {
      return source(image, [&](const Tensor& rows) { return rows.index_select(0, pick(indices[image])); });
    };
  };
  if (found.oriented.defined()) ranked.oriented = select(found.oriented, kept);
  if (found.keypoints) ranked.keypoints = in_order(found.keypoints);
  if (!found.masks.maps) return ranked;
  ranked.masks.frames = found.masks.frames.is_same(found.boxes) ? ranked.boxes : gather_rows(found.masks.frames, order);
  ranked.masks.maps = in_order(found.masks.maps);
  return ranked;
}

/// 1 for each two rows whose classes the rule lets take each other's row, and else 0: [N, K, K].
Tensor are_rivals(const Tensor& class_indices, const RowRule& rule, int64_t classes) {
  const Tensor same = class_indices.unsqueeze(2).eq(class_indices.unsqueeze(1)).to(at::kFloat);
  Tensor rivals = same * (rule.within_classes ? 0 : -1) + 1;
  if (rule.stacked.empty()) return rivals;
  // Only classes that are in a pair have a place of their own in the table, which so stays small.
  std::vector<int64_t> places(classes);
  int64_t count = 1;
  for (const auto& [first, second] : rule.stacked) {
    for (const int index : {first, second}) places[index] = places[index] > 0 ? places[index] : count++;
  }
  std::vector<float> stacked(count * count);
  for (const auto& [first, second] : rule.stacked)
    stacked[places[first] * count + places[second]] = stacked[places[second] * count + places[first]] = 1;
  const Tensor own = looked_up(upload(places, at::kCPU), class_indices).view({class_indices.size(0), -1, 1});
  const Tensor one_hot = own.eq(at::arange(count, at::kLong)).to(at::kFloat);
  return (rivals - one_hot.matmul(upload(stacked, at::kCPU, {count, count})).bmm(one_hot.movedim(1, 2))).relu();
}

Tensor across(const Tensor& column) { return column.movedim(1, 2); }

/// Whether each two rows overlap enough to be one object: [N, K, K].
Tensor overlap_as_one(const Detections& found, const Execution& execution) {
  if (found.oriented.defined()) {
    std::vector<Tensor> bands;
    for (const Tensor& band : found.oriented.split(200, 1))
      bands.push_back(oriented_ious(band, found.oriented, execution));
    return at::cat(bands, 1).gt(one_object_iou);
  }
  const std::vector<Tensor> corners = (found.boxes * length_scale).split(1, 2);
  const auto shared_along = [&](size_t axis) {
    return (at::minimum(corners[axis + 2], across(corners[axis + 2])) -
            at::maximum(corners[axis], across(corners[axis])))
        .relu();
  };
  // IoU passes a threshold t where the shared area passes t / (1 + t) of the two areas.
  const Tensor areas = (corners[2] - corners[0]) * (corners[3] - corners[1]) * (one_object_iou / (1 + one_object_iou));
  return (shared_along(0) * shared_along(1)).gt(areas + across(areas));
}

/// 1 for each row that stays, and else 0: [N, K]. Each round settles one more link of a chain of rivals.
Tensor keeps_its_row(const Detections& found, const RowRule& rule, int64_t classes, const Execution& execution) {
  constexpr int rounds = 8;
  const Tensor overlaps = overlap_as_one(found, execution);
  // Made to depend on the image, or the file would store their K x K comparison.
  const Tensor places = (found.scores * 0 + at::arange(found.scores.size(1), at::kFloat)).unsqueeze(2);
  const Tensor takes =
      overlaps.logical_and(places.lt(across(places))).to(at::kFloat) * are_rivals(found.class_indices, rule, classes);
  const Tensor in_use = found.scores.gt(0).to(at::kFloat).unsqueeze(1);
  Tensor stays = in_use;
  for (int round = 0; round < rounds; ++round) stays = (in_use - stays.bmm(takes)).relu();
  return stays.squeeze(1);
}

}  // namespace

Detections reported_detections(const Detector& model, const ModelDescription& description, const ExportForm& form,
                               ImageBatch images, const Execution& execution) {
  const RowRule rule = row_rule(description, form.row_per_class);
  const int64_t classes = std::ssize(description.classes);
  const bool drops_rows = rule.within_classes || (rule.across_classes && classes > 1);
  images.detection_limit = form.most_detections;
  images.with_spare_rows = drops_rows;
  images.row_per_class = form.row_per_class;
  const Detections found = model.detect(images, execution);
  const int64_t rows = found.scores.size(1);
  const int64_t limit = std::min(rows, form.most_detections > 0 ? form.most_detections : found.first_limit);
  const Tensor stays = drops_rows ? keeps_its_row(found, rule, classes, execution) : found.scores.gt(0).to(at::kFloat);
  const Tensor scores =
      description.calibration.empty() ? found.scores : calibrated_scores(found, description.calibration);
  return ranked_by(found, scores * stays, limit);
}

}  // namespace lanner::exporting
