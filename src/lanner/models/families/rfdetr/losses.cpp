#include "lanner/models/families/rfdetr/losses.h"

#include <ATen/ops/softplus.h>

#include "lanner/models/layers/loss_parts.h"

namespace lanner::rfdetr {
namespace {

/// A stage's matched rows in order, with what each is to say.
struct Pairs {
  std::vector<int64_t> rows;
  std::vector<int64_t> objects;
  std::vector<int64_t> logits;  ///< of their objects' classes, among all of the stage's
  std::vector<Box> boxes;
  std::vector<int64_t> image_ends;
  std::vector<float> counted;  ///< for every row of the stage: 0 where it is ignored

  Pairs(const TrainingPass& pass, const Matches& matches, int64_t row_logits) {
    int64_t row = 0;
    for (const DetrTargets* targets : pass.targets) {
      for (const int64_t end = row + pass.image_rows(); row < end; ++row) {
        const int64_t object = matches[row];
        counted.push_back(object == in_a_crowd ? 0 : 1);
        if (object < 0) continue;
        rows.push_back(row);
        objects.push_back(object);
        logits.push_back(row * row_logits + 1 + targets->classes[object]);
        boxes.push_back(targets->boxes[object]);
      }
      image_ends.push_back(std::ssize(rows));
    }
  }
};

/// A matched query's class is to score between its present score and its box's IoU. Every other score is to be 0.
Tensor class_loss(const Tensor& logits, const Pairs& pairs, const Tensor& overlaps) {
  const Tensor matched = upload(pairs.logits, logits.device());
  const Tensor counted = upload(pairs.counted, logits.device(), {-1, 1});
  const Tensor negatives = counted.expand_as(logits).flatten().index_fill(0, matched, 0);
  const Tensor all = logits.flatten();
  const Tensor positives = all.index_select(0, matched);
  const Tensor wanted = (positives.detach().sigmoid().pow(0.25) * overlaps.detach().pow(0.75)).clamp_min(0.01);
  return cross_entropy(positives, wanted).sum() + (all.sigmoid().square() * at::softplus(all) * negatives).sum();
}

Tensor l1_loss(const Tensor& boxes, const Tensor& corners) {
  const auto found = boxes.split(2, 1);
  const auto wanted = corners.split(2, 1);
  return ((found[0] - (wanted[0] + wanted[1]) / 2).abs() + (found[1] - (wanted[1] - wanted[0])).abs()).sum();
}

}  // namespace

std::vector<LossTerm> stage_losses(const TrainingPass& pass, size_t stage, const Matches& matches) {
  const auto& [states, logits, all_boxes, cells] = pass.stages[stage];
  const Device device = logits.device();
  const Pairs pairs(pass, matches, logits.size(1));
  const Tensor rows = upload(pairs.rows, device);
  const Tensor boxes = all_boxes.index_select(0, rows);
  const Tensor wanted = upload_boxes(pairs.boxes, device);
  const auto [overlaps, giou_losses] = overlaps_of(corners_of(boxes), wanted);
  std::vector<LossTerm> terms{{"class", class_loss(logits, pairs, overlaps)},
                              {"box", l1_weight * l1_loss(boxes, wanted)},
                              {"giou", giou_weight * giou_losses.sum()}};
  if (pass.mask_head == nullptr) return terms;

  const auto own_states = states.index_select(0, rows).tensor_split(pairs.image_ends);
  const auto own_objects = upload(pairs.objects, device).tensor_split(pairs.image_ends);
  Tensor entropy = logits.new_zeros({});
  Tensor dice = entropy;
  for (size_t image = 0; image < pass.targets.size(); ++image) {
    if (const auto& sample = pass.samples[stage][image]) {
      const auto [own_entropy, own_dice] = sample->losses(*pass.mask_head, own_states[image], own_objects[image]);
      entropy = entropy + own_entropy;
      dice = dice + own_dice;
    }
  }
  terms.insert(terms.end(), {{"mask", mask_weight * entropy}, {"dice", mask_weight * dice}});
  return terms;
}

std::vector<LossTerm> losses_of(const TrainingPass& pass) {
  const std::vector<Matches> matches = match(pass);
  std::vector<LossTerm> terms = stage_losses(pass, 0, matches[0]);
  for (size_t stage = 1; stage < matches.size(); ++stage) {
    for (size_t i = 0; const LossTerm& term : stage_losses(pass, stage, matches[stage])) {
      terms[i].sum = terms[i].sum + term.sum;
      ++i;
    }
  }
  int64_t objects = 0;
  for (const DetrTargets* targets : pass.targets) objects += targets->count();
  terms.push_back({.name = "objects", .sum = terms[0].sum.new_full({}, group_count * objects), .is_divisor = true});
  return terms;
}

}  // namespace lanner::rfdetr
