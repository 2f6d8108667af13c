#include "lanner/models/families/quick/assignment.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "lanner/models/families/quick/angles.h"
#include "lanner/models/families/quick/network.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/nms.h"

namespace lanner::quick {
namespace {

constexpr int64_t objects_at_once = 32;
constexpr int64_t good_trials = refined_boxes * 2 / 3;

Tensor merits_of(const Tensor& overlaps, const Tensor& logits) {
  return overlaps.pow(3).square_().mul_(logits.sigmoid().sqrt_());
}

Tensor ious_between(const Tensor& a, const Tensor& b) {
  return has_angles(a) ? oriented_ious(as_oriented(a), as_oriented(b), {Kernels::reference}) : ious_of(a, b);
}

/// Each image's regions, padded with empty ones to `count`.
Tensor padded_regions(std::span<const QuickTargets* const> targets, int64_t count, Device device) {
  std::vector<Region> all;
  for (const QuickTargets* own : targets) {
    all.insert(all.end(), own->regions.begin(), own->regions.end());
    all.resize(all.size() + count - own->regions.size());
  }
  return upload_regions(all, true, device).view({-1, count, 5});
}

/// Each cell's object, and its quality, which is 0 unless it is a positive. Both are [N, cells].
std::pair<Tensor, Tensor> owners_on_device(const Tensor& boxes, const Tensor& logits, const Tensor& objects,
                                           const Tensor& classes, Size canvas) {
  const std::vector<CellGrid> grids = pyramid_grids(canvas, level_count);
  const Tensor centres = cell_table(grids, boxes.device()).narrow(1, 0, 2);
  Tensor overlaps = boxes.new_zeros({boxes.size(0), boxes.size(1)});
  Tensor owners = at::zeros_like(overlaps, at::kLong);
  for (int64_t first = 0; first < objects.size(1); first += objects_at_once) {
    const Tensor own = objects.narrow(1, first, objects_at_once);
    const auto ends = own.unsqueeze(2).split(2, 3);
    const Tensor wider = (grids[0].stride.x - (ends[1] - ends[0])).relu_() / 2;
    const Tensor middles = has_angles(own) ? (ends[0] + ends[1]) / 2 : Tensor();
    const Tensor places = has_angles(own) ? middles + turned_by(centres - middles, ends[2].neg()) : centres;
    const Tensor inside = places.ge(ends[0] - wider).logical_and(places.lt(ends[1] + wider)).all(3);
    const Tensor ious = ious_between(own, boxes).mul_(inside);
    const Tensor own_logits =
        logits.transpose(1, 2).gather(1, classes.narrow(1, first, objects_at_once).unsqueeze(2).expand_as(ious));
    const Tensor chosen =
        std::get<1>(merits_of(ious, own_logits).topk(std::min<int64_t>(cells_per_object, boxes.size(1)), 2));
    const auto [best, index] = at::zeros_like(ious).scatter_(2, chosen, 1).mul_(ious).max(1);
    owners = at::where(best.gt(overlaps), index + first, owners);
    overlaps = at::maximum(best, overlaps);
  }
  const Tensor merits = merits_of(overlaps, logits.gather(2, classes.gather(1, owners).unsqueeze(2)).squeeze(2));
  const auto best_of_owner = [&](const Tensor& values) {
    return values.new_zeros(classes.sizes()).scatter_reduce(1, owners, values, "amax").gather(1, owners);
  };
  return {owners, (merits / best_of_owner(merits) * best_of_owner(overlaps)).nan_to_num_(0, 0, 0)};
}

/// A lottery in each row, as on the host. places: [N, K] in (0, 1]. It counts in integers, which add up alike in any
/// order.
Tensor draw_in_proportion(const Tensor& weights, const Tensor& places) {
  const Tensor ends = (weights * 0x1p40).to(at::kLong).cumsum(1);
  const Tensor wanted = (places * ends.slice(1, -1)).to(at::kLong).clamp_min_(1);
  return at::searchsorted(ends, at::minimum(wanted, ends.slice(1, -1)));
}

/// The random numbers of draw_for_refiner: [N, refined_boxes, 6], a place in its lottery, how each side moves, and a
/// turn.
Tensor refiner_chances(std::span<const QuickTargets* const> targets, Device device) {
  std::vector<float> numbers(targets.size() * refined_boxes * 6);
  for (float* rows = numbers.data(); const QuickTargets* own : targets) {
    Random random = own->scene.random("refiner");
    const auto draw_places = [&](int64_t first, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        rows[6 * (first + i)] =
            static_cast<float>((static_cast<double>(i) + 1 - random.uniform()) / static_cast<double>(count));
    };
    if (!own->scene.objects.empty()) {
      draw_places(0, good_trials);
      for (int64_t i = 1; i < good_trials; i += 2) {
        const Box moved = shaken({0, 0, 1, 1}, trial_shake, random);
        std::ranges::copy(std::array{moved.x1, moved.y1, moved.x2 - 1, moved.y2 - 1}, rows + 6 * i + 1);
        if (own->oriented) rows[6 * i + 5] = static_cast<float>(random.uniform(-trial_turn, trial_turn));
      }
    }
    draw_places(good_trials, refined_boxes - good_trials);
    rows += 6 * refined_boxes;
  }
  return upload(numbers, device, {-1, refined_boxes, 6});
}

/// The first cell, where the object has no positive.
int64_t best_cell_of(size_t object, std::span<const Positive> positives) {
  Positive best;
  for (const Positive& one : positives) {
    if (one.object == object && one.quality > best.quality) best = one;
  }
  return best.cell;
}

}  // namespace

BatchAssignment assign_on_host(const Tensor& boxes, const Tensor& logits,
                               std::span<const QuickTargets* const> targets) {
  const Tensor predictions = download(at::cat({boxes.detach(), logits.detach()}, 2));
  // With many classes this is large, and only a tensor counts against the budget.
  const Tensor scores = at::zeros(logits.sizes(), at::kFloat);
  std::vector<float> counted, qualities{0}, image_qualities, move_weights, judgement_weights;
  std::vector<float> sketches(sketch_cells);
  std::vector<int64_t> cells{0}, mask_cells;
  std::vector<Region> positive_boxes{Trial().box}, trial_boxes, trial_wanted;
  for (int64_t image = 0; const QuickTargets* own : targets) {
    const Tensor rows = predictions[image++];
    const int64_t first = std::ssize(counted);
    for (const int64_t label : own->background) counted.push_back(label == ignored_label ? 0 : 1);
    const std::vector<Positive> positives = assign_cells(*own, values_of<float>(rows));
    float& total = image_qualities.emplace_back();
    for (const auto& [cell, object, quality, box] : positives) {
      counted[first + cell] = 1;
      scores.data_ptr<float>()[(first + cell) * logits.size(2) + own->scene.objects[object].class_index] = quality;
      cells.push_back(first + cell);
      positive_boxes.push_back(own->regions[object]);
      total += qualities.emplace_back(quality);
      if (!own->sketches.empty()) std::ranges::copy(own->sketches[object], std::back_inserter(sketches));
    }
    for (const size_t object : own->mask_objects) mask_cells.push_back(first + best_cell_of(object, positives));
    mask_cells.resize(image * masked_boxes, first);
    for (const Trial& trial : draw_for_refiner(*own, values_of<float>(rows), positives)) {
      trial_boxes.push_back(trial.box);
      trial_wanted.push_back(trial.wanted);
      move_weights.push_back(trial.move_weight);
      judgement_weights.push_back(trial.judgement_weight);
    }
  }
  const Device device = logits.device();
  const bool crossing = !targets[0]->owners.empty();
  return {to_device(scores, device),
          upload(counted, device, {logits.size(0), -1, 1}),
          upload(cells, device),
          upload_regions(positive_boxes, has_angles(boxes), device),
          upload(qualities, device),
          upload(image_qualities, device),
          upload_regions(trial_boxes, has_angles(boxes), device).view({logits.size(0), refined_boxes, -1}),
          upload_regions(trial_wanted, has_angles(boxes), device),
          upload(move_weights, device),
          upload(judgement_weights, device),
          crossing ? upload(sketches, device, {-1, sketch_cells}) : Tensor(),
          crossing ? upload(mask_cells, device) : Tensor()};
}

BatchAssignment assign_on_device(const Tensor& any_boxes, const Tensor& any_logits,
                                 std::span<const QuickTargets* const> targets) {
  const at::NoGradGuard no_gradient;
  const Device device = any_logits.device();
  // A step that has overflowed is found by its loss. Until then, no NaN may become an index.
  const Tensor boxes = any_boxes.nan_to_num(0, 0, 0);
  const Tensor logits = any_logits.nan_to_num(0, 0, 0);
  std::vector<const Scene*> scenes;
  std::vector<float> backgrounds;
  for (const QuickTargets* own : targets) {
    scenes.push_back(&own->scene);
    for (const int64_t label : own->background) backgrounds.push_back(label == ignored_label ? 0 : 1);
  }
  const Tensor counts = upload(backgrounds, device, {logits.size(0), -1});
  const auto spares = upload_regions(std::array{Trial().box, Trial().wanted}, has_angles(boxes), device).unbind();
  const auto [upright, classes] = padded_objects(scenes, objects_at_once, device);
  const Tensor objects = has_angles(boxes) ? padded_regions(targets, classes.size(1), device) : upright;
  const auto [owners, qualities] = owners_on_device(boxes, logits, objects, classes, scenes[0]->canvas);
  const Tensor is_positive = qualities.gt(0);
  const Tensor wanted = at::where(is_positive.unsqueeze(2), gather_rows(objects, owners), spares[0]);

  const auto chances = refiner_chances(targets, device).split_with_sizes({1, 4, 1}, 2);
  const auto places = chances[0].squeeze(2).split(good_trials, 1);
  const Tensor confidences = logits.amax(2).sigmoid_().square_() * counts;
  const Tensor good = draw_in_proportion(qualities, places[0]);
  const Tensor drawn = gather_rows(boxes, at::cat({good, draw_in_proportion(confidences, places[1])}, 1));
  const Tensor sides = drawn.narrow(2, 2, 2) - drawn.narrow(2, 0, 2);
  const Tensor moves = chances[1] * at::cat({sides, sides}, 2);
  const auto [overlaps, nearest] = ious_between(drawn.slice(1, good_trials), objects).max(2);
  const Tensor nearest_boxes = at::where(overlaps.gt(0).unsqueeze(2), gather_rows(objects, nearest), spares[1]);
  const Tensor totals = qualities.sum(1, true);
  const Tensor confident_totals = confidences.sum(1, true);
  const Tensor good_weights = (totals / refined_boxes).expand_as(good);
  const Tensor other_weights =
      (at::maximum(totals, confident_totals) * confident_totals.gt(0) / refined_boxes).expand_as(overlaps);
  return {one_hot(classes.gather(1, owners), logits.size(2)).mul_(qualities.unsqueeze(2)),
          at::maximum(counts, is_positive).unsqueeze(2),
          at::arange(qualities.numel(), owners.options()),
          wanted.flatten(0, 1),
          qualities.flatten(),
          totals.flatten(),
          drawn + (has_angles(boxes) ? at::cat({moves, chances[2]}, 2) : moves),
          at::cat({gather_rows(wanted, good), nearest_boxes}, 1).flatten(0, 1),
          at::cat({good_weights, other_weights * overlaps.gt(least_overlap_to_move)}, 1).flatten(),
          at::cat({good_weights, other_weights}, 1).flatten()};
}

}  // namespace lanner::quick
