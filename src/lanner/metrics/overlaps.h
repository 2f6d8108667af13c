#pragma once

#include <span>
#include <string>
#include <vector>

#include "lanner/geometry/instance.h"
#include "lanner/geometry/shape.h"
#include "lanner/metrics/coco.h"
#include "lanner/metrics/deviations.h"

namespace lanner {

struct LabelledImage;

struct ShapedTruth {
  TruthObject object;
  Instance shapes;  ///< as Shape::as_truth gives them
};

struct ShapedDetection {
  ScoredObject object;
  Instance shapes;
  double area = 0;  ///< decides the size band in which it can be a false alarm
};

/// The overlaps of a finer shape than the box, taken an image at a time. It keeps no shape, so memory does not grow
/// with them.
class ShapeOverlaps {
 public:
  explicit ShapeOverlaps(const Shape& shape) : shape_(&shape) {}

  void reserve(size_t detections) { areas_.reserve(detections); }

  /// All of one image's objects. Images may come in any order. Gives the number that `add_detection` takes with them.
  size_t add_truth(std::span<const ShapedTruth> truth);
  void add_detection(std::span<const ShapedTruth> truth, size_t first_object, const ShapedDetection& found);

  /// `detections` are those that were added, in their order. Keypoints need the `skeletons`.
  Metrics metrics(ScoredObjects detections, int class_count, const Skeletons& skeletons = {}) const;
  /// What that is made of. The overlap refers to this.
  const std::vector<TruthObject>& truth() const { return truth_; }
  Overlap overlap() const;

  /// These two pass one process's images to another's evaluation. See base/packing.h.
  void pack_into(std::string& bytes) const;
  void add_packed(std::string_view& bytes);

 private:
  struct Match {
    size_t detection;
    size_t object;
    double iou;
  };

  bool has_deviations() const { return shape_->task == Task::keypoints || shape_->task == Task::oriented; }

  const Shape* shape_;
  std::vector<TruthObject> truth_;
  std::vector<double> areas_;
  std::vector<double> truth_areas_;
  std::vector<Match> matches_;  ///< only those that could count, by detection
  Deviations deviations_;
  int64_t stated_areas_ = 0;
};

/// With `states_areas`, the OKS of an object without points takes its area as the others' does: from its label.
std::vector<ShapedTruth> shaped_truth_of(const Shape& shape, const LabelledImage& image, int image_index,
                                         bool states_areas = false);

/// From a row of predictions.json: centre, sides and degrees.
OrientedBox oriented_from(std::span<const double> numbers);

}  // namespace lanner
