#include "lanner/models/families/quick/losses.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "lanner/models/families/quick/angles.h"
#include "lanner/models/families/quick/assignment.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/dispatch.h"

namespace lanner::quick {
namespace {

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
                                std::span<const QuickTargets* const> targets, const BoxHeads& heads,
                                const Execution& execution) {
  constexpr double box_weight = 2;
  constexpr double mask_weight = 2;
  constexpr double code_weight = 0.5;
  constexpr double point_weight = 2;
  const Kernels kernels = execution.kernels;
  const auto compared = has_angles(boxes) ? turned_overlaps_of : overlaps_of;
  const Tensor& logits = outputs.logits;
  const bool crossing = outputs.sketches.defined();
  const BatchAssignment assigned =
      (uses_device_forms(logits, kernels) && !crossing ? assign_on_device : assign_on_host)(boxes, logits, targets);

  // The quality focal loss.
  const Tensor gaps = logits.sigmoid() - assigned.scores;
  const Tensor class_loss = (gaps * gaps * cross_entropy(logits, assigned.scores) * assigned.counted).sum();

  const Tensor& qualities = assigned.qualities;
  const Tensor first = boxes.flatten(0, 1).index_select(0, assigned.positive_cells);
  std::vector<LossTerm> terms{{"class", class_loss}};
  if (!heads.refiner) {
    terms.push_back({"box", box_weight * (compared(first, assigned.positive_boxes).second * qualities).sum()});
  } else {
    const auto [better, judgements] = (*heads.refiner)(outputs.maps, assigned.trial_boxes, execution);
    const auto [overlaps, misfits] =
        compared(at::cat({first, better.flatten(0, 1)}), at::cat({assigned.positive_boxes, assigned.trial_wanted}));
    const Tensor fits = (2 * overlaps.detach().slice(0, first.size(0)) - 1).clamp_min(0);
    // A refiner that finds edges needs only a rough box to start from.
    const double first_weight = outputs.maps.edges.defined() ? box_weight / 2 : box_weight;
    terms.insert(terms.end(),
                 {{"box", first_weight * (misfits.slice(0, 0, first.size(0)) * qualities).sum()},
                  {"refined_box", box_weight * (misfits.slice(0, first.size(0)) * assigned.move_weights).sum()},
                  {"quality", (cross_entropy(judgements.flatten(), fits) * assigned.judgement_weights).sum()}});
  }
  if (has_angles(boxes)) {
    const Tensor gaps_of_codes =
        outputs.codes.flatten(0, 1).index_select(0, assigned.positive_cells) - codes_of(assigned.positive_boxes);
    terms.push_back({"angle", code_weight * (gaps_of_codes.abs().sum(1) * qualities).sum()});
  }
  if (heads.points) {
    terms.push_back(
        {"keypoint",
         point_weight * (heads.points->losses(outputs.maps, targets, kernels) * assigned.image_qualities).sum()});
  }
  terms.push_back({.name = "positives", .sum = qualities.sum(), .is_divisor = true});
  Tensor sketches;
  if (crossing) {
    const Tensor all = outputs.sketches.flatten(0, 1);
    const Tensor misses =
        cross_entropy(all.index_select(0, assigned.positive_cells), assigned.positive_sketches).sum(1);
    terms.push_back({"sketch", mask_weight / sketch_cells * (misses * qualities).sum()});
    sketches = all.detach().index_select(0, assigned.mask_cells).sigmoid();
  }
  if (heads.masks)
    terms.push_back({"mask", mask_weight * mask_loss(*heads.masks, outputs.maps, targets, assigned.image_qualities,
                                                     sketches, kernels)});
  return terms;
}

/// The other terms grow with a batch's objects, and so does this, so that its share is the same in any data. Most cells
/// are background, so each object also gets a weight of its own, which the cells that it touches share.
Tensor teaching_loss(const Tensor& unlikeness, std::span<const QuickTargets* const> targets) {
  constexpr double everywhere = 10;
  constexpr double on_objects = 10;
  std::vector<float> weights;
  for (const QuickTargets* own : targets) {
    const CellGrid grid = pyramid_grids(own->scene.canvas, 2)[1];
    const int64_t cells = pixel_count(grid.cells);
    const double objects = std::max(1.0, own->batch_counts.at(0)) / own->batch_images;
    weights.insert(weights.end(), cells, static_cast<float>(everywhere * objects / static_cast<double>(cells)));
    const auto row = std::span(weights).last(cells);
    for (const Instance& object : own->scene.objects) {
      const auto cell = [&](float place, int count) {
        return std::clamp(static_cast<int>(place / grid.stride.x), 0, count - 1);
      };
      const int left = cell(object.box.x1, grid.cells.width), right = cell(object.box.x2, grid.cells.width);
      const int top = cell(object.box.y1, grid.cells.height), bottom = cell(object.box.y2, grid.cells.height);
      const auto share = static_cast<float>(on_objects / ((right - left + 1) * (bottom - top + 1)));
      for (int y = top; y <= bottom; ++y) {
        for (int x = left; x <= right; ++x) row[y * grid.cells.width + x] += share;
      }
    }
  }
  return (unlikeness * upload(weights, unlikeness.device(), unlikeness.sizes())).sum();
}

}  // namespace lanner::quick
