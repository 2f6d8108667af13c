#include "lanner/models/families/quick/losses.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "lanner/models/layers/loss_parts.h"

namespace lanner::quick {
namespace {

/// What fills a row that has no weight.
constexpr Box spare_box{0, 0, 8, 8};

/// Boxes that are to move towards others.
struct BoxPairs {
  std::vector<Box> wanted;
  std::vector<float> weights;

  void add(const Box& box, float weight) {
    wanted.push_back(box);
    weights.push_back(weight);
  }
};

/// A batch's assignment, as the losses take it.
struct Lessons {
  std::vector<float> scores;   ///< [N, cells, classes]
  std::vector<float> counted;  ///< [N, cells]: 0 where a cell is ignored
  std::vector<int64_t> positive_cells{0};
  BoxPairs positives{{spare_box}, {0}};
  std::vector<Box> refiner_inputs;
  BoxPairs refined;
  std::vector<float> judgement_weights;
  std::vector<float> image_qualities;

  void add_image(const QuickTargets& targets, std::span<const float> predictions, int64_t classes) {
    const Scene& scene = targets.scene;
    const int64_t first = std::ssize(counted);
    for (const int64_t label : targets.background) counted.push_back(label == ignored_label ? 0 : 1);
    scores.resize(counted.size() * classes);
    const std::vector<Positive> own = assign_cells(scene, predictions);
    float& total = image_qualities.emplace_back();
    for (const auto& [cell, object, quality, box] : own) {
      counted[first + cell] = 1;
      scores[(first + cell) * classes + scene.objects[object].class_index] = quality;
      positive_cells.push_back(first + cell);
      positives.add(scene.objects[object].box, quality);
      total += quality;
    }
    for (const Trial& trial : draw_for_refiner(targets, predictions, own)) {
      refiner_inputs.push_back(trial.box);
      refined.add(trial.wanted, trial.move_weight);
      judgement_weights.push_back(trial.judgement_weight);
    }
  }
};

Tensor mask_loss(const MaskHead& head, const Maps& maps, std::span<const QuickTargets* const> targets,
                 const std::vector<float>& image_qualities, Kernels kernels) {
  constexpr int64_t cells = int64_t{MaskHead::side} * MaskHead::side;
  const Device device = maps.coarse.device();
  std::vector<Box> boxes;
  std::vector<float> wanted, weights;
  for (size_t image = 0; image < targets.size(); ++image) {
    const QuickTargets& own = *targets[image];
    boxes.insert(boxes.end(), own.mask_boxes.begin(), own.mask_boxes.end());
    wanted.insert(wanted.end(), own.masks.begin(), own.masks.end());
    boxes.resize((image + 1) * masked_boxes, spare_box);
    wanted.resize(boxes.size() * cells);
    weights.resize(boxes.size(), own.masks.empty() ? 0 : image_qualities[image] / (masked_boxes * cells));
  }
  const Tensor logits = head(maps, upload_boxes(boxes, device).view({-1, masked_boxes, 4}), kernels).flatten(1);
  return (cross_entropy(logits, upload(wanted, device, {-1, cells})).sum(1) * upload(weights, device)).sum();
}

}  // namespace

std::vector<LossTerm> losses_of(const DenseOutputs& outputs, const Tensor& boxes,
                                std::span<const QuickTargets* const> targets, const Refiner& refiner,
                                const MaskHead* mask_head, Kernels kernels) {
  constexpr double box_weight = 2;
  constexpr double mask_weight = 2;
  const Tensor& logits = outputs.logits;
  const Device device = logits.device();
  const Tensor predictions = download(at::cat({boxes.detach(), logits.detach()}, 2));
  Lessons lessons;
  for (int64_t image = 0; image < std::ssize(targets); ++image)
    lessons.add_image(*targets[image], values_of<float>(predictions[image]), logits.size(2));

  // The quality focal loss.
  const Tensor scores = upload(lessons.scores, device, logits.sizes());
  const Tensor counted = upload(lessons.counted, device, {logits.size(0), -1, 1});
  const Tensor gaps = logits.sigmoid() - scores;
  const Tensor class_loss = (gaps * gaps * cross_entropy(logits, scores) * counted).sum();

  const auto [better, judgements] =
      refiner(outputs.maps, upload_boxes(lessons.refiner_inputs, device).view({-1, refined_boxes, 4}), kernels);
  const Tensor first = boxes.flatten(0, 1).index_select(0, upload(lessons.positive_cells, device));
  const auto [overlaps, misfits] = overlaps_of(
      at::cat({first, better.flatten(0, 1)}),
      at::cat({upload_boxes(lessons.positives.wanted, device), upload_boxes(lessons.refined.wanted, device)}));
  const Tensor qualities = upload(lessons.positives.weights, device);
  const Tensor refined_weights = upload(lessons.refined.weights, device);
  const Tensor judgement_weights = upload(lessons.judgement_weights, device);
  const Tensor fits = (2 * overlaps.detach().slice(0, first.size(0)) - 1).clamp_min(0);
  std::vector<LossTerm> terms{{"class", class_loss},
                              {"box", box_weight * (misfits.slice(0, 0, first.size(0)) * qualities).sum()},
                              {"refined_box", box_weight * (misfits.slice(0, first.size(0)) * refined_weights).sum()},
                              {"quality", (cross_entropy(judgements.flatten(), fits) * judgement_weights).sum()},
                              {.name = "positives", .sum = qualities.sum(), .is_divisor = true}};
  if (mask_head != nullptr)
    terms.push_back(
        {"mask", mask_weight * mask_loss(*mask_head, outputs.maps, targets, lessons.image_qualities, kernels)});
  return terms;
}

}  // namespace lanner::quick
