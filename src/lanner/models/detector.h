#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "lanner/base/random.h"
#include "lanner/dataset/dataset.h"
#include "lanner/geometry/instance.h"
#include "lanner/models/parameters.h"

namespace lanner {

/// One training image's labels after augmentation, in canvas pixels.
struct Scene {
  Size canvas;
  /// Each has positive area. A mask is runs from the canvas's top left corner, and is never empty.
  std::vector<Instance> objects;
  std::vector<Box> crowds;  ///< regions that are neither object nor background
  uint64_t seed = 0;
  uint64_t position = 0;  ///< in the run's stream of samples

  /// Null for an object with only a box.
  const Rle* mask_of(size_t object) const { return objects[object].rle(); }
  Random random(std::string_view purpose) const { return {seed, position, purpose}; }
};

/// What a model works out from a Scene before the step. Each family has its own kind.
struct Targets {
  virtual ~Targets() = default;

  /// This image's part in each divisor that is a total over the batch, such as a number of positives.
  std::vector<double> counts;
  /// Those totals, and the batch's images. The loader fills them in before the batch is split.
  std::vector<double> batch_counts;
  int batch_images = 1;
};

inline void add_counts(std::vector<double>& totals, const Targets& one) {
  totals.resize(one.counts.size());
  std::ranges::transform(totals, one.counts, totals.begin(), std::plus());
}

/// Gives each of a batch's targets the totals of their counts.
inline void total_counts(std::span<const std::unique_ptr<Targets>> batch) {
  std::vector<double> totals;
  for (const auto& one : batch) add_counts(totals, *one);
  for (const auto& one : batch) {
    one->batch_counts = totals;
    one->batch_images = static_cast<int>(batch.size());
  }
}

template <typename Own>
std::vector<const Own*> targets_as(std::span<const Targets* const> targets) {
  std::vector<const Own*> own;
  for (const Targets* one : targets) own.push_back(&dynamic_cast<const Own&>(*one));
  return own;
}

/// Images on one canvas, on the model's device.
struct ImageBatch {
  Tensor pixels;                ///< RGB in 0..255, [N, H, W, 3]: uint8, or for export float
  Tensor extents;               ///< float [N, 2]: the width and height that each image covers; the rest is padding
  int64_t detection_limit = 0;  ///< for crowded scenes: raises the model's own limit for an image to this
  Tensor features;              ///< what the model's FrozenEncoder gives for the images, if known; or its teacher
  /// If defined, a scalar to which `detect` adds its scores before any threshold can drop one that is NaN.
  Tensor score_total;
  std::optional<double> nms_iou;  ///< in place of the model's own, for its last suppression of boxes
  /// If set, the limit rises until no detection from this score up is left out, or an image has `enough_rows`.
  std::optional<double> complete_from;
  int64_t enough_rows = 0;       ///< 0 for no such number
  bool with_spare_rows = false;  ///< half as many again as the limit, for a caller that will drop some
  bool row_per_class = false;    ///< for a model that suppresses across classes itself
  int64_t assumed_objects = 0;   ///< for timing a model that has not learned: it works as if each image had so many
  bool in_8_bits = false;        ///< for a FrozenEncoder

  void watch(const Tensor& scores) const {
    if (score_total.defined()) score_total.add_(scores.sum(at::kFloat));
  }
  Size canvas() const { return {static_cast<int>(pixels.size(2)), static_cast<int>(pixels.size(1))}; }
};

/// A scalar: the sum over the batch's images of each image's own loss. No image's share depends on how the batch is
/// split.
struct LossTerm {
  std::string_view name;
  Tensor sum;
  /// Not a loss, and without a gradient: summed over the batch, and at least 1, it divides the other terms in place of
  /// the image count.
  bool is_divisor = false;
};

/// Takes some of the rows of a tensor [K, ...].
using PickRows = std::function<Tensor(const Tensor&)>;

inline PickRows rows_from(int64_t first, int64_t count) {
  return [=](const Tensor& rows) { return rows.narrow(0, first, count); };
}

/// The masks of detections, which are made a few at a time and only when asked for.
struct MaskSource {
  /// Probabilities [count, h, w] for rows of one image. Empty for a model without masks.
  std::function<Tensor(int64_t image, const PickRows& pick)> maps;
  Tensor frames;             ///< [N, K, 4]: the part of the canvas that each map is stretched over
  bool gives_boxes = false;  ///< the boxes are only the maps' outlines, so a pasted mask gives a finer one
  bool are_logits = false;   ///< the maps are logits, which become probabilities only after they are stretched
};

/// A fixed number of rows for each image, best first.
struct Detections {
  Tensor boxes;          ///< [N, K, 4]: x1 y1 x2 y2 in canvas pixels, within the image's extent
  Tensor scores;         ///< [N, K]
  Tensor class_indices;  ///< int64 [N, K]
  Tensor counts;         ///< int64 [N]: the rows that are in use; may be 0
  MaskSource masks;
  int64_t first_limit = INT64_MAX;  ///< before `complete_from` raised it, and without spare rows
  bool is_cut_short = false;        ///< `complete_from` was not reached within the highest limit
  /// [N, K, 5], for a model that has them: the centre, the sides and the angle of an OrientedBox, in any of its forms.
  Tensor oriented;
  /// For rows of one image, [count, P, 3]: x and y in canvas pixels, and a score. P is the most that a class has, and
  /// a class with fewer leaves zeros. Empty for a model without keypoints.
  std::function<Tensor(int64_t image, const PickRows& pick)> keypoints;
};

/// Row `row` of a dense host tensor of boxes.
inline Box box_at(const Tensor& boxes, int64_t row) {
  const auto corners = values_of<float>(boxes).subspan(4 * row, 4);
  return {corners[0], corners[1], corners[2], corners[3]};
}

/// The first part of a model, which no step changes, so that its features can be computed once and kept. They follow
/// from the model's frozen tensors and the picture alone. A part of them can stand for that part of the picture.
class FrozenEncoder {
 public:
  static constexpr int stride = 16;  ///< canvas pixels to a token

  virtual ~FrozenEncoder() = default;

  virtual int64_t channels() const = 0;
  /// Half-precision [N, H / stride, W / stride, channels]. For `int8`, see in_8_bits.
  virtual Tensor encode(const ImageBatch& images, const Execution& execution, bool int8) const = 0;
};

/// A model, as the trainer knows it.
class Detector {
 public:
  Detector() = default;
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;
  virtual ~Detector() = default;

  virtual Parameters& parameters() = 0;
  /// Null where the model has none.
  virtual const FrozenEncoder* encoder() const { return nullptr; }

  /// Runs on loader threads, so it touches no tensor.
  virtual std::unique_ptr<Targets> make_targets(const Scene& scene) const = 0;
  /// `targets` has one entry per image. Memory use depends on the batch's shape, not on what the model predicts.
  virtual std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                                     const Execution& execution) const = 0;
  virtual Detections detect(const ImageBatch& images, const Execution& execution) const = 0;
};

}  // namespace lanner
