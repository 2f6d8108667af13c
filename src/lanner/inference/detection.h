#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/inference/plan.h"
#include "lanner/inference/predictor.h"
#include "lanner/inference/prefetcher.h"
#include "lanner/metrics/summary.h"

namespace lanner {

class Detector;
struct Sample;

/// A model ready to look at images.
struct Inference {
  const Detector& model;
  const ModelDescription& description;
  Plan plan;
  DetectOptions options;
  std::optional<Task> task;  ///< where less is wanted than the model gives
  /// In place of plain_loader, where the images' features are known.
  std::function<std::unique_ptr<Prefetcher<Sample>>(std::span<const ImageFile* const>, const Plan&)> loader;
};

/// The maps of this many detections are made at once, and turned into runs before the next are.
constexpr int64_t masks_at_once = 16;

/// Hands over each image's index and detections, best first. Images come in any order. Throws `stopped` when the
/// observer asks.
void detect_each(const Inference& inference, std::span<const ImageFile* const> images, const Observer& observer,
                 const TakeDetections& take);

/// The same, all at once.
std::vector<std::vector<Instance>> detect_images(const Inference& inference, std::span<const ImageFile* const> images,
                                                 const Observer& observer);

/// COCO's figures for boxes, and for masks where both model and split have them. The model's classes are joined to
/// `classes`, which number the split's objects, by name.
Evaluation evaluate_model(Inference inference, const Split& split, const std::vector<Class>& classes,
                          const Observer& observer);

/// The same in two halves: what the plan's rank finds in its share of the images, as bytes that are never empty, and
/// the figures of all the ranks' shares. The model's `size` tells which objects are small to it.
std::string evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                           const Observer& observer);
Evaluation evaluate_shares(const std::vector<std::string>& shares, const Split& split,
                           const std::vector<Class>& classes, std::optional<SizeRule> size = std::nullopt);

/// The same for any Predictor. `own_classes` stand for its classes.
Evaluation evaluate_predictor(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                              const std::vector<Class>& classes, const Observer& observer);

}  // namespace lanner
