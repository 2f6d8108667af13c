#include "lanner/models/families/rfdetr/model.h"

#include "lanner/models/layers/dense.h"
#include "lanner/ops/nms.h"

namespace lanner::rfdetr {
namespace {

Tensor canvas_corners(Size canvas, Device device) {
  const auto across = static_cast<float>(canvas.width);
  const auto down = static_cast<float>(canvas.height);
  return upload<float>({across, down, across, down}, device);
}

}  // namespace

RfDetr::RfDetr(const Variant& variant, const ModelDescription& description)
    : variant_(variant),
      encoder_(store_, variant, description.size),
      decoder_(store_, variant, std::ssize(description.classes)) {
  if (has_masks(variant.task)) mask_head_.emplace(store_, variant.layers);
}

TrainingPass RfDetr::training_pass(const ImageBatch& images, std::span<const Targets* const> targets,
                                   const Execution& execution) const {
  const Tensor memory = encoder_(images, execution);
  TrainingPass pass{targets_as<DetrTargets>(targets), decoder_(memory, true, execution), execution.kernels};
  if (!mask_head_) return pass;
  pass.mask_head = &*mask_head_;
  pass.samples.resize(pass.stages.size());
  // On a CPU an image at a time, which needs no padding. On a device all at once, which needs fewer launches.
  const int64_t together = memory.is_cpu() ? 1 : memory.size(0);
  for (int64_t first = 0; const Tensor& own : memory.split(together)) {
    if (!memory.is_cpu() || pass.targets[first]->count() > 0) {
      size_t stage = 0;
      mask_head_->for_each_map(own, images.canvas(), execution, [&](const Tensor& maps) {
        pass.samples[stage].emplace_back(maps, pass.targets, first, stage, execution);
        ++stage;
      });
    }
    first += together;
  }
  return pass;
}

Detections RfDetr::detect(const ImageBatch& images, const Execution& execution) const {
  constexpr double least_score = 0.001;
  const at::NoGradGuard no_gradient;
  const Tensor memory = encoder_(images, execution);
  const Stage last = decoder_(memory, false, execution).back();
  const auto by_image = [&](const Tensor& rows) { return rows.view({memory.size(0), -1, rows.size(1)}); };
  const Tensor scores = by_image(last.logits).slice(2, 1).sigmoid();
  images.watch(scores);
  const Tensor passing = scores.masked_fill(scores.gt(least_score).logical_not(), 0);
  Detections all = with_enough_rows(images, variant_.queries, least_score, [&](RowLimit limit) {
    const Candidates best = best_candidates(passing, limit.rows, execution);
    const Tensor boxes =
        corners_of(gather_rows(by_image(last.boxes), best.cells)) * canvas_corners(images.canvas(), memory.device());
    Detections found{clip_boxes(boxes, images.extents), best.scores, best.class_indices, best.scores.gt(0).sum(1)};
    if (mask_head_)
      found.masks = masks_of(gather_rows(by_image(last.states), best.cells), memory, images.canvas(), execution);
    return Limited{found};
  });
  // No limit gives it more queries, and some are spent on duplicates.
  if (images.complete_from) {
    const Tensor busy = scores.amax(2).ge(std::max(*images.complete_from, usual_threshold / 2)).sum(1).amax(0);
    all.is_cut_short = all.is_cut_short || 10 * values_of<int64_t>(download(busy))[0] >= 9 * scores.size(1);
  }
  return all;
}

MaskSource RfDetr::masks_of(const Tensor& states, const Tensor& memory, Size canvas, const Execution& execution) const {
  // Only one image's map is kept, since it is far larger than its memory.
  const auto latest = std::make_shared<std::pair<int64_t, Tensor>>(-1, Tensor());
  const auto draw = [=, this, head = &mask_head_.value()](int64_t image, const PickRows& pick) {
    const at::NoGradGuard no_gradient;
    auto& [known, map] = *latest;
    if (known != image) {
      head->for_each_map(memory.narrow(0, image, 1), canvas, execution, [&](const Tensor& next) { map = next; });
      known = image;
    }
    return head->logits(pick(states[image]).unsqueeze(0), map.view({1, -1, width}), execution)
        .view({-1, map.size(1), map.size(2)});
  };
  const auto across = static_cast<float>(canvas.width);
  const auto down = static_cast<float>(canvas.height);
  const Tensor whole = upload<float>({0, 0, across, down}, memory.device());
  return {.maps = draw, .frames = whole.expand({states.size(0), states.size(1), 4}), .are_logits = true};
}

}  // namespace lanner::rfdetr
