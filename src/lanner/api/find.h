#pragma once

#include "lanner/api/released.h"
#include "lanner/inference/predictor.h"

namespace lanner {

/// Stands for the threshold that is stored with the model, or 0.5 where it has none.
constexpr double models_threshold = -1;

struct FindOptions {
  double threshold = models_threshold;  ///< the least score to report, above the model's own floor
  int most_detections = 0;              ///< in an image; 0 for the model's own limit, which then holds for each tile
  int tile = 0;                         ///< the side of the tiles that larger images are cut into; 0 for none
};

/// The threshold in force. Throws a usage error for an option that is out of range.
double threshold_for(const ModelDescription& model, const FindOptions& options);

/// What was found in an image, best first, or why it could not be read.
struct ImageDetections {
  std::vector<Instance> objects;
  std::optional<Error> unreadable;
};

/// A result for each image, which may be a file or a `held_image`.
std::vector<ImageDetections> detect_objects(const Predictor& model, std::span<const ImageFile> images,
                                            const FindOptions& options, const Observer& observer = {});

}  // namespace lanner
