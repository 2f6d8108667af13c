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

namespace lanner {

class Detector;
struct Sample;

using MakeLoader = std::function<std::unique_ptr<Prefetcher<Sample>>(std::span<const ImageFile* const>, const Plan&)>;

/// A model ready to look at images.
struct Inference {
  const Detector& model;
  const ModelDescription& description;
  Plan plan;
  PredictorOptions options;
  std::optional<Task> task;  ///< where less is wanted than the model gives
  MakeLoader loader;         ///< in place of plain_loader, where the images' features are known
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

}  // namespace lanner
