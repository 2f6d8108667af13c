// A small detector on the features of a frozen DINOv2.

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>

#include "lanner/models/families/quick/encoder.h"
#include "lanner/models/families/quick/losses.h"
#include "lanner/models/families/quick/proposals.h"

namespace lanner::quick {
namespace {

constexpr int usual_width = 64;
constexpr int64_t usual_limit = 100;

/// Channel dropout: each image loses some of its features, everywhere.
Tensor dropout_gains(std::span<const QuickTargets* const> targets, Device device) {
  constexpr double dropped = 0.25;
  std::vector<float> gains;
  for (const QuickTargets* own : targets) {
    Random random = own->scene.random("dropout");
    for (int64_t channel = 0; channel < Encoder::tap_channels; ++channel)
      gains.push_back(random.chance(dropped) ? 0 : static_cast<float>(1 / (1 - dropped)));
  }
  return upload(gains, device, {-1, Encoder::tap_channels});
}

/// A cell that was left out scores at most the fourth root of the last candidate's class score. Where that is under a
/// tenth, hardly any comes near it, and refining them all would take several times as long as the rest of the model.
/// There the measure is what the weaker half of the candidates has added.
Tensor cutoff_of(const Candidates& best, const Kept& kept, const Tensor& kept_scores) {
  const Tensor last = best.scores.select(1, -1).sigmoid();
  const Tensor of_weaker_half = kept_scores * kept.indices.ge(best.scores.size(1) / 2).to(at::kFloat);
  return at::maximum(last.sqrt().sqrt() * last.ge(0.1).to(at::kFloat), of_weaker_half.amax(1));
}

class Quick final : public Detector {
 public:
  Quick(const ModelDescription& description, Task task)
      : task_(task),
        crossing_(description.crossing && has_masks(task)),
        norm_group_(std::max(description.norm_group, 1)),
        width_(description.head_width > 0 ? description.head_width : usual_width),
        encoder_(store_, description.trained_blocks),
        head_(store_, Encoder::tap_channels, width_, std::ssize(description.classes), crossing_),
        refiner_(store_, width_),
        stacks_(description.classes.size()) {
    if (has_masks(task)) mask_head_.emplace(store_, width_, crossing_);
    for (const auto& [one, other] : description.stacked_classes) {
      if (one != other) stacks_[one] = stacks_[other] = 1;
    }
  }

  Parameters& parameters() override { return store_; }
  const FrozenEncoder* encoder() const override { return &encoder_; }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    return targets_of(scene, task_, crossing_);
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    const auto own = targets_as<QuickTargets>(targets);
    const DenseOutputs outputs = head_(encoder_.tokens(images, execution, dropout_gains(own, store_.device())),
                                       images.pixels, {execution.kernels, norm_group_, execution.precision});
    return losses_of(outputs, boxes_of(outputs, images), own, refiner_, mask_head_ ? &*mask_head_ : nullptr,
                     execution.kernels);
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    const at::NoGradGuard no_gradient;
    const DenseOutputs outputs =
        head_(encoder_.tokens(images, execution), images.pixels, {execution.kernels, 0, execution.precision});
    const Tensor cell_boxes = boxes_of(outputs, images);
    return with_enough_rows(images, usual_limit, least_score, [&](RowLimit limit) {
      return choose_within(limit, outputs, cell_boxes, images, execution);
    });
  }

 private:
  static constexpr double least_score = 0.03;

  Limited choose_within(RowLimit limit, const DenseOutputs& outputs, const Tensor& cell_boxes, const ImageBatch& images,
                        const Execution& execution) const {
    constexpr int64_t candidates_an_object = 6;
    const Candidates best = best_candidates(outputs.logits, candidates_an_object * limit.objects, execution);
    const auto [boxes, judgements] = refined(outputs.maps, gather_rows(cell_boxes, best.cells), execution);
    const Proposals all{clip_boxes(without_nan(boxes), images.extents),
                        (best.scores.sigmoid().sqrt() * judgements.sigmoid()).sqrt(), best.class_indices,
                        crossing_ ? gather_rows(outputs.sketches, best.cells).sigmoid() : Tensor()};
    images.watch(all.scores);
    const NmsOptions options{
        .iou = images.nms_iou.value_or(0.6), .min_score = least_score, .min_side = 0.01, .limit = limit.rows};
    const Kept kept =
        crossing_
            ? nms_by_shape(all,
                           upload(images.row_per_class ? std::vector(stacks_.size(), 1.0F) : stacks_, store_.device()),
                           options)
            : nms(all.boxes, all.scores, all.class_indices, options);
    const Proposals chosen = all.selected(kept);
    Limited limited{{clip_boxes(without_nan(voted_boxes(chosen, all)), images.extents), chosen.scores,
                     chosen.class_indices, kept.valid.sum(1)}};
    if (mask_head_)
      limited.found.masks = masks_in(limited.found.boxes, chosen.sketches, outputs.maps, execution.kernels);
    if (!best.are_all) limited.cutoff = [=] { return cutoff_of(best, kept, chosen.scores); };
    return limited;
  }

  /// The boxes after two rounds of the refiner, and the logits of its judgement of them.
  std::pair<Tensor, Tensor> refined(const Maps& maps, const Tensor& boxes, const Execution& execution) const {
    constexpr int64_t boxes_at_once = 1200;
    std::vector<Tensor> parts, judgements;
    for (const Tensor& first : boxes.split(execution.fixed_calls ? boxes.size(1) : boxes_at_once, 1)) {
      const Tensor second = refiner_(maps, without_nan(first), execution.kernels).first;
      std::tie(parts.emplace_back(), judgements.emplace_back()) =
          refiner_(maps, without_nan(second), execution.kernels);
    }
    return {at::cat(parts, 1), at::cat(judgements, 1)};
  }

  /// RoIAlign needs finite boxes, even from broken weights.
  static Tensor without_nan(const Tensor& boxes) { return boxes.masked_fill(boxes.abs().lt(6e4).logical_not(), 0); }

  Tensor boxes_of(const DenseOutputs& outputs, const ImageBatch& images) const {
    return boxes_around(cell_table(pyramid_grids(images.canvas(), level_count), store_.device()), outputs.distances);
  }

  MaskSource masks_in(const Tensor& boxes, const Tensor& sketches, const Maps& maps, Kernels kernels) const {
    const auto draw = [this, boxes, sketches, maps, kernels](int64_t image, const PickRows& pick) {
      const at::NoGradGuard no_gradient;
      const auto own = [&](const Tensor& batch) { return batch.narrow(0, image, 1); };
      return (*mask_head_)({own(maps.fine), own(maps.coarse)}, pick(boxes[image]).unsqueeze(0),
                           crossing_ ? pick(sketches[image]) : sketches, kernels)
          .sigmoid();
    };
    return {draw, boxes};
  }

  Task task_;
  bool crossing_;
  int norm_group_;
  int64_t width_;
  Parameters store_;
  Encoder encoder_;
  DenseHead head_;
  Refiner refiner_;
  std::vector<float> stacks_;  ///< see nms_by_shape
  std::optional<MaskHead> mask_head_;
};

template <Task task>
ModelSpec quick_model(const std::string& name, const std::string& summary) {
  PublishedWeights weights = dinov2_weights();
  weights.optimizer = OptimizerKind::muon;
  return {.name = name,
          .summary = summary,
          .task = task,
          .suits_a_cpu = true,
          .size = {512, 512},
          .weights = {weights},
          .recipe = {.epochs = 60,
                     .fewest_steps = 3000,
                     .norm_group = 4,
                     .scratch_norm = Norm::batch,
                     .pretrained_norm = Norm::batch,
                     .optimizer = OptimizerKind::muon,
                     .fewest_steps_between_evaluations = 2000},
          .optimizer = {.adamw = {.scratch_rate = 0.006, .muon_weight_decay = 0.6},
                        .groups = {{.prefix = "backbone.", .rate_scale = 0.01, .suits_muon = false}},
                        .statistics_momentum = 0.02},
          .build = [](const ModelDescription& description) -> std::unique_ptr<Detector> {
            return std::make_unique<Quick>(description, task);
          },
          .encoder = EncoderCosts{.token_flops = 24.0 * Dinov2::width * Dinov2::width * Dinov2::depth,
                                  .pair_flops = 4.0 * Dinov2::width * Dinov2::depth,
                                  .channels = Encoder::tap_channels,
                                  .heads = {{usual_width, 0, 3e6}, {128, 0, 6.5e6}, {128, 3, 40e6}}}};
}

}  // namespace

Family family() {
  return {.title = "Quick",
          .models = {quick_model<Task::boxes>("quick",
                                              "boxes: a small head on a frozen DINOv2, the best in minutes on a CPU"),
                     quick_model<Task::masks>("quick-seg", "the same with masks within boxes")},
          .key_schemes = {dinov2_scheme()},
          .export_notes = {.why_no_raw_form = "refines its boxes in a second stage"}};
}

}  // namespace lanner::quick
