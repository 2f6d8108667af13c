#include "lanner/models/families/quick/detector.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>

#include "lanner/models/families/quick/angles.h"
#include "lanner/models/families/quick/body.h"
#include "lanner/models/families/quick/losses.h"
#include "lanner/models/families/quick/proposals.h"
#include "lanner/models/families/quick/refinement.h"
#include "lanner/ops/dispatch.h"

namespace lanner::quick {
namespace {

constexpr int64_t usual_limit = 100;
constexpr int64_t candidates_an_object = 6;
constexpr double least_score = 0.03;

/// Whether its work may follow the scores. In training, memory must not depend on them.
bool may_spare_work(const ImageBatch& images, const Tensor& scores, const Execution& execution) {
  const bool wants_rows = images.complete_from || images.assumed_objects > 0;
  return wants_rows && uses_host_kernels(scores, execution.kernels) && !execution.fixed_calls;
}

NmsOptions suppression_for(const ImageBatch& images, RowLimit limit) {
  return {.iou = images.nms_iou.value_or(0.6), .min_score = least_score, .min_side = 0.01, .limit = limit.rows};
}

/// An oriented box keeps its shape at the picture's edge.
Tensor in_picture(const Tensor& boxes, const ImageBatch& images) {
  return has_angles(boxes) ? without_nan(boxes) : clip_boxes(without_nan(boxes), images.extents);
}

/// What suppression has left of the proposals under one limit. Only those of the last limit are voted on.
struct Choice {
  Proposals all, chosen;

  /// Its boxes are those of the proposals themselves.
  Detections of(const Proposals& proposals, const Kept& kept) {
    all = proposals;
    chosen = all.selected(kept);
    return {chosen.boxes, chosen.scores, chosen.class_indices, kept.valid.sum(1)};
  }
  Tensor voted(const ImageBatch& images, const Execution& execution) const {
    return in_picture(voted_boxes(chosen, all, execution), images);
  }
};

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
  Quick(const ModelDescription& description, Task task, bool is_live)
      : task_(task),
        is_live_(is_live),
        crossing_(description.crossing && has_masks(task)),
        norm_group_(std::max(description.norm_group, 1)),
        width_(description.head_width > 0 ? description.head_width : usual_width),
        body_(is_live ? live_body(store_, width_, has_masks(task))
                      : frozen_body(store_, width_, description.trained_blocks)),
        head_(store_, width_, std::ssize(description.classes), crossing_, description.edges, task == Task::oriented),
        stacks_(description.classes.size()) {
    if (description.refines || !is_live || task != Task::boxes)
      heads_.refiner.emplace(store_, width_, description.edges, task == Task::oriented);
    if (is_live) store_.mark_optional("refiner.", "refiner");
    if (has_masks(task)) heads_.masks.emplace(store_, width_, crossing_);
    if (task == Task::keypoints) heads_.points.emplace(store_, width_, description.classes);
    for (const auto& [one, other] : description.stacked_classes) {
      if (one != other) stacks_[one] = stacks_[other] = 1;
    }
  }

  Parameters& parameters() override { return store_; }
  const FrozenEncoder* encoder() const override { return body_->encoder(); }
  const Body& body() const { return *body_; }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    std::unique_ptr<Targets> targets = targets_of(scene, task_, crossing_);
    if (body_->is_taught()) targets->counts = {static_cast<double>(scene.objects.size())};
    return targets;
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    const auto own = targets_as<QuickTargets>(targets);
    const Pass pass{execution.kernels, norm_group_, execution.precision};
    const HeadInputs inputs = (*body_)(images, own, execution, pass);
    const DenseOutputs outputs = head_(inputs, pass);
    std::vector<LossTerm> terms = losses_of(outputs, boxes_of(outputs, images), own, heads_, execution);
    if (body_->is_taught() && images.features.defined()) {
      const Tensor unlikeness = body_->unlikeness(inputs, outputs.maps.middle, images.features, execution.kernels);
      terms.push_back({"teaching", teaching_loss(unlikeness, own)});
    }
    return terms;
  }

  DenseOutputs cells_of(const ImageBatch& images, const Execution& execution) const {
    const Pass pass{execution.kernels, 0, execution.precision};
    return head_((*body_)(images, {}, execution, pass), pass);
  }

  Tensor boxes_of(const DenseOutputs& outputs, const ImageBatch& images) const {
    Tensor upright =
        boxes_around(cell_table(pyramid_grids(images.canvas(), level_count), store_.device()), outputs.distances);
    if (!outputs.codes.defined()) return upright;
    // That gives the centre and the area, and the code gives the rest.
    const auto ends = upright.split(2, 2);
    const auto roots = (ends[1] - ends[0]).clamp_min(0.01).sqrt().split(1, 2);
    return decoded((ends[0] + ends[1]) / 2, roots[0] * roots[1], outputs.codes);
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    const at::NoGradGuard no_gradient;
    const DenseOutputs outputs = cells_of(images, execution);
    Refinement refinement(heads_.refiner.value(), is_live_ ? 1 : 2, outputs.maps, boxes_of(outputs, images), execution,
                          may_spare_work(images, outputs.logits, execution));
    Choice choice;
    Detections found = with_enough_rows(images, usual_limit, least_score, [&](RowLimit limit) {
      return choose_within(limit, outputs, refinement, choice, images, execution);
    });
    found.boxes = choice.voted(images, execution);
    if (has_angles(found.boxes)) {
      found.oriented = as_oriented(found.boxes);
      found.boxes = clip_boxes(upright_bounds(found.oriented), images.extents);
    }
    if (heads_.masks) found.masks = masks_in(found.boxes, choice.chosen.sketches, outputs.maps, execution.kernels);
    if (heads_.points) {
      found.keypoints = [this, boxes = found.boxes, classes = found.class_indices, maps = outputs.maps,
                         kernels = execution.kernels](int64_t image, const PickRows& pick) {
        const at::NoGradGuard none;
        return heads_.points.value().points(
            {.coarse = maps.coarse.narrow(0, image, 1), .middle = maps.middle.narrow(0, image, 1)},
            pick(boxes[image]).unsqueeze(0), pick(classes[image]), kernels);
      };
    }
    return found;
  }

 private:
  Limited choose_within(RowLimit limit, const DenseOutputs& outputs, Refinement& refinement, Choice& choice,
                        const ImageBatch& images, const Execution& execution) const {
    // An exported file compares every two oriented boxes.
    const int64_t most = task_ == Task::oriented && execution.fixed_calls ? most_ranked : INT64_MAX;
    Candidates best = best_candidates(outputs.logits, std::min(most, candidates_an_object * limit.objects), execution);
    if (is_live_) drop_the_weakest(best, images, execution);
    const auto [boxes, judgements] = refinement.of(best.cells);
    const Proposals all{in_picture(boxes, images), (best.scores.sigmoid().sqrt() * judgements.sigmoid()).sqrt(),
                        best.class_indices, crossing_ ? gather_rows(outputs.sketches, best.cells).sigmoid() : Tensor()};
    images.watch(all.scores);
    const NmsOptions options = suppression_for(images, limit);
    const Kept kept =
        has_angles(all.boxes) ? oriented_nms(as_oriented(all.boxes), all.scores, all.class_indices, options, execution)
        : crossing_
            ? nms_by_shape(all,
                           upload(images.row_per_class ? std::vector(stacks_.size(), 1.0F) : stacks_, store_.device()),
                           options)
            : nms(all.boxes, all.scores, all.class_indices, options);
    Limited limited{choice.of(all, kept)};
    if (!best.are_all) limited.cutoff = [=, scores = limited.found.scores] { return cutoff_of(best, kept, scores); };
    return limited;
  }

  /// Beside so small a network, refining every candidate takes long. The weakest get a score of 0, and are also cut
  /// off where that may be.
  void drop_the_weakest(Candidates& best, const ImageBatch& images, const Execution& execution) const {
    constexpr double least_class_score = 0.12;
    const Tensor is_weak = best.scores.lt(std::log(least_class_score / (1 - least_class_score)));
    best.scores = best.scores.masked_fill(is_weak, -100);
    if (!may_spare_work(images, best.scores, execution)) return;
    constexpr int64_t usual_candidates = 60;  // of an object
    const int64_t count =
        std::clamp<int64_t>(images.assumed_objects > 0 ? usual_candidates * images.assumed_objects
                                                       : is_weak.logical_not().sum(1).max().item<int64_t>(),
                            1, best.scores.size(1));
    best.are_all = best.are_all || count < best.scores.size(1);
    for (Tensor* rows : {&best.scores, &best.cells, &best.class_indices}) *rows = rows->narrow(1, 0, count);
  }

  MaskSource masks_in(const Tensor& boxes, const Tensor& sketches, const Maps& maps, Kernels kernels) const {
    const auto draw = [this, boxes, sketches, maps, kernels](int64_t image, const PickRows& pick) {
      const at::NoGradGuard no_gradient;
      const auto own = [&](const Tensor& batch) { return batch.narrow(0, image, 1); };
      return heads_.masks
          .value()({own(maps.fine), own(maps.coarse)}, pick(boxes[image]).unsqueeze(0),
                   crossing_ ? pick(sketches[image]) : sketches, kernels)
          .sigmoid();
    };
    return {draw, boxes};
  }

  Task task_;
  bool is_live_;
  bool crossing_;
  int norm_group_;
  int64_t width_;
  Parameters store_;
  std::unique_ptr<Body> body_;
  DenseHead head_;
  BoxHeads heads_;
  std::vector<float> stacks_;  ///< see nms_by_shape
};

/// The head alone, whose raw form is convolutions and nothing else.
class Unrefined final : public OneStage {
 public:
  explicit Unrefined(const ModelDescription& description) : network_(description, Task::boxes, true) {}

  Parameters& parameters() override { return network_.parameters(); }
  PixelScaling pixel_scaling() const override { return network_.body().pixel_scaling(); }
  std::unique_ptr<Targets> make_targets(const Scene& scene) const override { return network_.make_targets(scene); }
  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    return network_.loss(images, targets, execution);
  }

  CellPredictions predict(const ImageBatch& images, const Execution& execution) const override {
    const DenseOutputs outputs = network_.cells_of(images, execution);
    return {outputs.logits.sigmoid(), network_.boxes_of(outputs, images)};
  }

  Detections choose(const CellPredictions& cells, const ImageBatch& images, const Execution& execution) const override {
    Choice choice;
    Detections found = with_enough_rows(images, usual_limit, least_score, [&](RowLimit limit) -> Limited {
      const Candidates best = best_candidates(cells.scores, candidates_an_object * limit.objects, execution);
      const Proposals all{clip_boxes(without_nan(gather_rows(cells.boxes, best.cells)), images.extents), best.scores,
                          best.class_indices};
      const Kept kept = nms(all.boxes, all.scores, all.class_indices, suppression_for(images, limit));
      return {choice.of(all, kept), best.cutoff()};
    });
    found.boxes = choice.voted(images, execution);
    return found;
  }

 private:
  Quick network_;
};

}  // namespace

std::unique_ptr<Detector> build_detector(const ModelDescription& description, Task task, bool is_live) {
  if (is_live && task == Task::boxes && !description.refines) return std::make_unique<Unrefined>(description);
  return std::make_unique<Quick>(description, task, is_live);
}

}  // namespace lanner::quick
