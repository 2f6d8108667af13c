#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "lanner/base/random.h"
#include "lanner/dataset/dataset.h"
#include "lanner/models/parameters.h"

namespace lanner {

/// One training image's labels after augmentation, in canvas pixels.
struct Scene {
  Size canvas;
  std::vector<Box> boxes;  ///< each with positive area; may be empty
  std::vector<int> class_indices;
  std::vector<Box> crowds;  ///< regions that are neither object nor background
  uint64_t seed = 0;
  uint64_t position = 0;  ///< in the run's stream of samples

  Random random(std::string_view purpose) const { return {seed, position, purpose}; }
};

/// What a model works out from a Scene before the step. Each family has its own kind.
struct Targets {
  virtual ~Targets() = default;
};

/// Images on one canvas, on the model's device.
struct ImageBatch {
  Tensor pixels;   ///< uint8 RGB [N, H, W, 3]
  Tensor extents;  ///< float [N, 2]: the width and height that each image covers; the rest is padding
};

/// A scalar: the sum over the batch's images of each image's own loss. No image's share depends on another image.
struct LossTerm {
  std::string_view name;
  Tensor sum;
};

/// A fixed number of rows for each image, best first.
struct Detections {
  Tensor boxes;          ///< [N, K, 4]: x1 y1 x2 y2 in canvas pixels
  Tensor scores;         ///< [N, K]
  Tensor class_indices;  ///< int64 [N, K]
  Tensor counts;         ///< int64 [N]: the rows that are in use; may be 0
};

/// A model, as the trainer knows it.
class Detector {
 public:
  Detector() = default;
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;
  virtual ~Detector() = default;

  virtual Parameters& parameters() = 0;

  /// Runs on loader threads, so it touches no tensor.
  virtual std::unique_ptr<Targets> make_targets(const Scene& scene) const = 0;
  /// `targets` has one entry per image. Memory use depends on the batch's shape, not on what the model predicts.
  virtual std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                                     const Execution& execution) const = 0;
  virtual Detections detect(const ImageBatch& images, const Execution& execution) const = 0;
};

}  // namespace lanner
