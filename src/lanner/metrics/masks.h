#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "lanner/geometry/mask.h"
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

  Metrics metrics(int class_count) const;

  /// These two pass one process's images to another's evaluation. See base/packing.h.
  void pack_into(std::string& bytes) const;
  void add_packed(std::string_view& bytes);

 private:
  std::vector<TruthObject> truth_;
  std::vector<ScoredObject> detections_;
  std::vector<double> areas_;
  std::map<std::pair<size_t, size_t>, double> ious_;  ///< by detection and object; only those that could match
};

/// An object with only a box cannot judge a mask, so its box becomes a region to ignore.
MaskedTruth box_as_region(TruthObject object, Size image);

std::vector<MaskedTruth> masked_truth_of(const LabelledImage& image, int image_index);

}  // namespace lanner
