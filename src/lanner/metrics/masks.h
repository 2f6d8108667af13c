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

/// COCO's evaluation of masks, an image at a time. It keeps overlaps and no mask, so memory does not grow with them.
class MaskEvaluation {
 public:
  /// All of one image's objects and detections, in masks of one size. Images may come in any order.
  void add_image(std::span<const MaskedTruth> truth, std::span<const MaskedDetection> detections);

  /// The same in two steps. `add_truth` gives the number that `add_detection` takes with the same objects.
  size_t add_truth(std::span<const MaskedTruth> truth);
  void add_detection(std::span<const MaskedTruth> truth, size_t first_object, const MaskedDetection& found);

  Metrics metrics(int class_count) const;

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
  std::vector<ScoredObject> detections_;
  std::vector<double> areas_;
  std::vector<int64_t> truth_pixels_;
  std::vector<Match> matches_;  ///< only those that could count, by detection
};

/// An object with only a box cannot judge a mask, so its box becomes a region to ignore.
MaskedTruth box_as_region(TruthObject object, Size image);

std::vector<MaskedTruth> masked_truth_of(const LabelledImage& image, int image_index);

}  // namespace lanner
