#pragma once

#include "lanner/api/released.h"
#include "lanner/inference/predictor.h"

namespace lanner {

/// Stands for the threshold that is stored with the model for each class, or 0.5 where it has none.
constexpr double models_threshold = -1;

using ClassScores = std::vector<std::pair<std::string, double>>;

struct FindOptions {
  double threshold = models_threshold;  ///< the least score to report, above the model's own floor
  int most_detections = 0;              ///< in an image; 0 for all
  int tile = 0;  ///< the side of the tiles that larger images are cut into; 0 for the model's own, if it has any
  ClassScores class_thresholds;   ///< for these classes, in place of `threshold`
  std::vector<std::string> only;  ///< the classes to report; with none, all
  std::optional<double> iou;      ///< a box that overlaps a better one of its class by more is dropped
  bool with_doubt = false;        ///< also look below the thresholds, for ImageDetections::doubt
  /// Saves memory and time on large JPEG files, whose results then differ a little from those of their pixels.
  bool reduces_jpegs = false;
  bool row_per_class = false;  ///< an object gets a row for each class that it may have, in place of one
  int64_t kept_bytes = 0;      ///< of the budget, that the caller and its programs take meanwhile
  double complete_from = 0;    ///< under this score, only as many as the model gives anyway are wanted
};

/// As `tile`: whole images, even for a model that was trained on tiles.
constexpr int no_tiles = -1;
int tile_for(const ModelDescription& model, int tile);

/// The common threshold in force. Throws a usage error for an option that is out of range.
double threshold_for(const ModelDescription& model, const FindOptions& options);
/// The same for each class. Throws a usage error for a class that the model does not have.
std::vector<double> class_thresholds_for(const ModelDescription& model, const FindOptions& options);

/// What was found in an image, best first, or why it could not be read.
struct ImageDetections {
  std::vector<Instance> objects;
  std::optional<Error> unreadable;
  double doubt =
      0;  ///< how much labelling the image would teach: high where several classes have scores near their thresholds
};

/// A result for each image, which may be a file or a `held_image`.
std::vector<ImageDetections> detect_objects(const Predictor& model, std::span<const ImageFile> images,
                                            const FindOptions& options, const Observer& observer = {});

/// The same, handed over with each image's index as soon as it is known, in any order.
void detect_each_image(const Predictor& model, std::span<const ImageFile> images, const FindOptions& options,
                       const Observer& observer, const std::function<void(size_t, ImageDetections)>& take);

}  // namespace lanner
