#include "lanner/models/families/rfdetr/losses.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/stack.h>

#include "lanner/models/layers/loss_parts.h"

namespace lanner::rfdetr {
namespace {

/// values: [..., rows, width]; rows: int64 [..., pairs] -> [..., pairs, width].
Tensor at_rows(const Tensor& values, const Tensor& rows) {
  std::vector<int64_t> shape = rows.sizes().vec();
  shape.push_back(values.size(-1));
  return values.gather(-2, rows.unsqueeze(-1).expand(shape));
}

/// A matched query's class is to score between its present score and its box's IoU. Every other score is to be 0.
Tensor class_loss(const Tensor& logits, const Matches& matches, const Tensor& overlaps) {
  const Tensor labels = matches.classes.expand({logits.size(0), -1, -1}).gather(2, matches.objects.clamp_min(0)) + 1;
  const Tensor negatives = labels.masked_fill(matches.objects.lt(0), -1)
                               .unsqueeze(3)
                               .ne(at::arange(logits.size(3), labels.options()))
                               .logical_and(matches.objects.ne(in_a_crowd).unsqueeze(3));
  const Tensor positives = logits.flatten(2).gather(2, matches.rows * logits.size(3) + labels.gather(2, matches.rows));
  const Tensor wanted = (positives.detach().sigmoid().pow(0.25) * overlaps.detach().pow(0.75)).clamp_min(0.01);
  return (cross_entropy(positives, wanted) * matches.weights).sum() +
         (logits.sigmoid().square() * at::softplus(logits) * negatives).sum();
}

/// Of each pair.
Tensor l1_losses(const Tensor& boxes, const Tensor& corners) {
  const auto wanted = corners.split(2, -1);
  return (boxes - at::cat({(wanted[0] + wanted[1]) / 2, wanted[1] - wanted[0]}, -1)).abs().sum(-1);
}

/// objects: each pair's, [stages, images, pairs].
std::array<LossTerm, 2> mask_terms(const TrainingPass& pass, const Matches& matches, const Tensor& objects) {
  std::vector sums{matches.weights.new_zeros({2})};
  for (int64_t stage = 0; stage < objects.size(0); ++stage) {
    const Tensor states = at_rows(pass.stages[stage].states.unflatten(0, {objects.size(1), -1}), matches.rows[stage]);
    for (const PointSample& sample : pass.samples[stage]) {
      const auto own = [&](const Tensor& all) {
        return sample.part_of(all).slice(1, 0, group_count * sample.objects());
      };
      sums.push_back(sample.losses(*pass.mask_head, own(states), own(objects[stage]), own(matches.weights)));
    }
  }
  const auto totals = (mask_weight * at::stack(sums).sum(0)).unbind();
  return {{{"mask", totals[0]}, {"dice", totals[1]}}};
}

}  // namespace

std::vector<LossTerm> losses_of(const TrainingPass& pass) {
  const Tensor logits = pass.stacked(&Stage::logits);
  const Tensor all_boxes = pass.stacked(&Stage::boxes);
  const Matches matches = match(pass, logits, all_boxes);
  const Tensor objects = matches.objects.gather(2, matches.rows).clamp_min(0);
  const Tensor boxes = at_rows(all_boxes, matches.rows);
  const Tensor wanted = at_rows(matches.corners.expand({logits.size(0), -1, -1, -1}), objects);
  const auto [overlaps, giou_losses] = overlaps_of(corners_of(boxes).view({-1, 4}), wanted.view({-1, 4}));
  std::vector<LossTerm> terms{{"class", class_loss(logits, matches, overlaps.view_as(objects))},
                              {"box", l1_weight * (l1_losses(boxes, wanted) * matches.weights).sum()},
                              {"giou", giou_weight * (giou_losses.view_as(objects) * matches.weights).sum()}};
  if (pass.mask_head != nullptr) std::ranges::copy(mask_terms(pass, matches, objects), std::back_inserter(terms));
  int64_t count = 0;
  for (const DetrTargets* targets : pass.targets) count += targets->count();
  const Tensor divisor = upload<float>({static_cast<float>(group_count * count)}, logits.device())[0];
  terms.push_back({.name = "objects", .sum = divisor, .is_divisor = true});
  return terms;
}

}  // namespace lanner::rfdetr
