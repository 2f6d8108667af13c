#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/metrics/coco.h"
#include "lanner/models/description.h"
#include "lanner/train/plan.h"

namespace lanner {

class Detector;

/// An object that a model found, in its image's own pixels.
struct Found {
  int class_index = 0;  ///< into the model's classes
  float score = 0;
  Box box;
};

/// A model ready to look at images.
struct Inference {
  const Detector& model;
  const ModelDescription& description;
  Plan plan;
  /// Called for an image that cannot be read. It throws, or the image counts as having no detections.
  std::function<void(const ImageFile&, const Error&)> on_unreadable;
};

/// Each image's detections, best first. Throws `stopped` when the observer asks.
std::vector<std::vector<Found>> detect_images(const Inference& inference, std::span<const ImageFile* const> images,
                                              const Observer& observer);

/// COCO's box figures. The model's classes are joined to `classes`, which number the split's objects, by name.
Metrics evaluate_split(const Inference& inference, const Split& split, const std::vector<Class>& classes,
                       const Observer& observer);

/// Throws `stopped` if the observer asks for it.
void stop_if_asked(const Observer& observer);

}  // namespace lanner
