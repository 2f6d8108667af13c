#pragma once

#include <span>
#include <string>
#include <vector>

#include "lanner/geometry/instance.h"
#include "lanner/metrics/coco.h"

namespace lanner {

struct LabelledImage;

struct MaskedTruth {
  TruthObject object;
  Rle mask;
};

struct MaskedDetection {
  ScoredObject object;
  Rle mask;
  double area = 0;  ///< decides the size band in which it can be a false alarm
};

/// The overlaps of masks, taken an image at a time. It keeps no mask, so memory does not grow with them.
class MaskOverlaps {
 public:
  void reserve(size_t detections) { areas_.reserve(detections); }

  /// All of one image's objects. Images may come in any order. Gives the number that `add_detection` takes with them.
  size_t add_truth(std::span<const MaskedTruth> truth);
  void add_detection(std::span<const MaskedTruth> truth, size_t first_object, const MaskedDetection& found);

  /// `detections` are those that were added, in their order.
  Metrics metrics(ScoredObjects detections, int class_count) const;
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

  std::vector<TruthObject> truth_;
  std::vector<double> areas_;
  std::vector<int64_t> truth_pixels_;
  std::vector<Match> matches_;  ///< only those that could count, by detection
};

/// The same with a list of its own, for a caller that keeps none.
class MaskEvaluation {
 public:
  size_t add_truth(std::span<const MaskedTruth> truth) { return overlaps_.add_truth(truth); }
  void add_detection(std::span<const MaskedTruth> truth, size_t first_object, const MaskedDetection& found) {
    overlaps_.add_detection(truth, first_object, found);
    detections_.push_back(found.object);
  }
  Metrics metrics(int class_count) const { return overlaps_.metrics(detections_, class_count); }

 private:
  MaskOverlaps overlaps_;
  std::vector<ScoredObject> detections_;
};

/// An object with only a box cannot judge a mask, so its box becomes a region to ignore.
MaskedTruth box_as_region(TruthObject object, Size image);

std::vector<MaskedTruth> masked_truth_of(const LabelledImage& image, int image_index);

}  // namespace lanner
