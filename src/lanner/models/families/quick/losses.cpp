#include "lanner/models/families/quick/losses.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "lanner/models/families/quick/assignment.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/dispatch.h"

namespace lanner::quick {
namespace {

/// What fills a row that has no weight.
constexpr Box spare_box{0, 0, 8, 8};

Tensor mask_loss(const MaskHead& head, const Maps& maps, std::span<const QuickTargets* const> targets,
                 const Tensor& image_qualities, const Tensor& sketches, Kernels kernels) {
  constexpr int64_t cells = int64_t{MaskHead::side} * MaskHead::side;
  const Device device = maps.coarse.device();
  std::vector<Box> boxes;
  std::vector<float> wanted, has_masks;
  for (size_t image = 0; image < targets.size(); ++image) {
    const QuickTargets& own = *targets[image];
    boxes.insert(boxes.end(), own.mask_boxes.begin(), own.mask_boxes.end());
    wanted.insert(wanted.end(), own.masks.begin(), own.masks.end());
    boxes.resize((image + 1) * masked_boxes, spare_box);
    wanted.resize(boxes.size() * cells);
    has_masks.push_back(own.masks.empty() ? 0 : 1);
  }
  const Tensor logits =
      head(maps, upload_boxes(boxes, device).view({-1, masked_boxes, 4}), sketches, kernels).flatten(1);
  const Tensor weights = image_qualities * upload(has_masks, device) / (masked_boxes * cells);
  return (cross_entropy(logits, upload(wanted, device, {-1, cells})).sum(1).view({-1, masked_boxes}) *
          weights.unsqueeze(1))
      .sum();
}

}  // namespace

std::vector<LossTerm> losses_of(const DenseOutputs& outputs, const Tensor& boxes,
                                std::span<const QuickTargets* const> targets, const Refiner& refiner,
                                const MaskHead* mask_head, Kernels kernels) {
  constexpr double box_weight = 2;
  constexpr double mask_weight = 2;
  const Tensor& logits = outputs.logits;
  const bool crossing = outputs.sketches.defined();
  const BatchAssignment assigned =
      (uses_device_forms(logits, kernels) && !crossing ? assign_on_device : assign_on_host)(boxes, logits, targets);

  // The quality focal loss.
  const Tensor gaps = logits.sigmoid() - assigned.scores;
  const Tensor class_loss = (gaps * gaps * cross_entropy(logits, assigned.scores) * assigned.counted).sum();

  const auto [better, judgements] = refiner(outputs.maps, assigned.trial_boxes, kernels);
  const Tensor first = boxes.flatten(0, 1).index_select(0, assigned.positive_cells);
  const auto [overlaps, misfits] =
      overlaps_of(at::cat({first, better.flatten(0, 1)}), at::cat({assigned.positive_boxes, assigned.trial_wanted}));
  const Tensor& qualities = assigned.qualities;
  const Tensor fits = (2 * overlaps.detach().slice(0, first.size(0)) - 1).clamp_min(0);
  std::vector<LossTerm> terms{
      {"class", class_loss},
      {"box", box_weight * (misfits.slice(0, 0, first.size(0)) * qualities).sum()},
      {"refined_box", box_weight * (misfits.slice(0, first.size(0)) * assigned.move_weights).sum()},
      {"quality", (cross_entropy(judgements.flatten(), fits) * assigned.judgement_weights).sum()},
      {.name = "positives", .sum = qualities.sum(), .is_divisor = true}};
  Tensor sketches;
  if (crossing) {
    const Tensor all = outputs.sketches.flatten(0, 1);
    const Tensor misses =
        cross_entropy(all.index_select(0, assigned.positive_cells), assigned.positive_sketches).sum(1);
    terms.push_back({"sketch", mask_weight / sketch_cells * (misses * qualities).sum()});
    sketches = all.detach().index_select(0, assigned.mask_cells).sigmoid();
  }
  if (mask_head != nullptr)
    terms.push_back({"mask", mask_weight * mask_loss(*mask_head, outputs.maps, targets, assigned.image_qualities,
                                                     sketches, kernels)});
  return terms;
}

}  // namespace lanner::quick
