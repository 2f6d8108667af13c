#pragma once

#include "lanner/inference/predictor.h"
#include "lanner/inference/thresholds.h"

namespace lanner {

struct DetectOptions {
  ThresholdOptions thresholds;
  int most_detections = 0;  ///< in an image; 0 for all
  std::optional<int> tile;  ///< the side of the tiles that larger images are cut into, or 0; by default the model's own
  std::vector<std::string> only;  ///< the classes to report; with none, all
  std::optional<double> iou;      ///< a box that overlaps a better one of its class by more is dropped
  bool with_doubt = false;        ///< also look below the thresholds, for ImageDetections::doubt
  /// Saves memory and time on large JPEG files, whose results then differ a little from those of their pixels.
  bool reduces_jpegs = false;
  bool row_per_class = false;  ///< an object gets a row for each class that it may have, in place of one
  int64_t kept_bytes = 0;      ///< of the budget, that the caller and its programs take meanwhile
  double complete_from = 0;    ///< under this score, only as many as the model gives anyway are wanted
};

/// Throws a usage error for an option that is out of range, or a class that the model does not have.
void require_sound(const ModelDescription& model, const DetectOptions& options);

/// What was found in an image, best first, or why it could not be read.
struct ImageDetections {
  std::vector<Instance> objects;
  std::optional<Error> unreadable;
  double doubt =
      0;  ///< how much labelling the image would teach: high where several classes have scores near their thresholds
};

/// A result for each image, which may be a file or a `held_image`.
std::vector<ImageDetections> detect_objects(const Predictor& model, std::span<const ImageFile> images,
                                            const DetectOptions& options, const Observer& observer = {});

/// The same, handed over with each image's index as soon as it is known, in any order.
void detect_each_image(const Predictor& model, std::span<const ImageFile> images, const DetectOptions& options,
                       const Observer& observer, const std::function<void(size_t, ImageDetections)>& take);

}  // namespace lanner
