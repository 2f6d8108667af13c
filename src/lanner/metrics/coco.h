#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/geometry/box.h"

namespace lanner {

struct Split;

/// A box as COCO files give it. Doubles, because an IoU that lies on a threshold must fall as it does in pycocotools.
struct CocoBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

inline CocoBox coco_box(const Box& box) { return {box.x1, box.y1, double{box.x2} - box.x1, double{box.y2} - box.y1}; }
Box box_from(const CocoBox& box);

/// With a crowd region, the intersection over the detection's own area.
double box_iou(const CocoBox& found, const CocoBox& object, bool crowd);

struct TruthObject {
  int image_index = 0;
  int class_index = 0;
  CocoBox box;
  double area = 0;  ///< decides whether it is small, medium or large
  bool crowd = false;
  bool ignored = false;  ///< as a crowd region is, but it excuses only one detection
};

/// Equal scores rank by image index, then by their order in the list. Scores must be finite.
struct ScoredObject {
  int image_index = 0;
  int class_index = 0;
  CocoBox box;
  double score = 0;
};

/// The same as a model gives it, in 28 bytes.
struct CompactObject {
  int image_index = 0;
  int class_index = 0;
  Box box;
  float score = 0;
};

/// A view of a list of either kind, with under 2^32 items.
class ScoredObjects {
 public:
  ScoredObjects() = default;
  template <std::convertible_to<std::span<const ScoredObject>> List>
  ScoredObjects(const List& list) : exact_(list) {}
  ScoredObjects(const std::vector<CompactObject>& list) : compact_(list) {}

  size_t size() const { return exact_.size() + compact_.size(); }
  ScoredObject operator[](size_t index) const {
    if (compact_.empty()) return exact_[index];
    const CompactObject& one = compact_[index];
    return {one.image_index, one.class_index, coco_box(one.box), one.score};
  }
  /// Sorts positions in the list by image, and within an image best first.
  void sort_by_image(std::span<uint32_t> positions) const;

 private:
  std::span<const ScoredObject> exact_;
  std::span<const CompactObject> compact_;
};

/// In 0..1, or nothing where there are no objects to find.
using Metric = std::optional<double>;

/// The detections of one class in one image that the standard figures count.
constexpr int standard_detection_cap = 100;
constexpr int keypoint_detection_cap = 20;

struct ClassMetrics {
  int64_t objects = 0;  ///< crowd regions are not counted, here or below
  Metric ap;
  Metric ap50;
  Metric ap75;
  std::vector<float> precisions;  ///< at IoU 0.5, for recalls of 0, 0.01 and so on, as far as the class gets
};

struct PointDeviation {
  std::string name;
  double sigma = 0;
  int64_t matched = 0;  ///< the objects that were found, and have this point
  Metric median;        ///< in pixels
};

/// See deviations.h.
struct ClassDeviations {
  int64_t matched = 0;
  Metric median;  ///< over all its points in pixels, or of its angle in degrees
  std::vector<PointDeviation> points;
};

struct Metrics {
  static constexpr std::array<std::string_view, 12> names = {"AP",  "AP50", "AP75",  "APs", "APm", "APl",
                                                             "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"};
  std::array<Metric, 12> values;      ///< in the order of `names`; AR100 stands for the recall under `cap`
  std::vector<ClassMetrics> classes;  ///< by class index
  int64_t objects = 0;
  int64_t detections = 0;
  std::optional<double> highest_score;
  int64_t most_objects = 0;  ///< in one image
  int raised_cap = standard_detection_cap;
  Metric raised_cap_ap;  ///< only where `raised_cap` is above `cap`
  int cap = standard_detection_cap;

  // For keypoints and oriented boxes.
  Metric ar50;
  Metric ar75;
  std::vector<ClassDeviations> deviations;  ///< by class index
  Metric median_deviation;
  int64_t stated_areas = 0;  ///< the objects whose labels give OKS its area

  int64_t made_masks = 0;  ///< for masks: the objects whose own are model-labelled

  Metric ap() const { return values[0]; }
  Metric ap50() const { return values[1]; }
};

/// How many detections an image needs for crowded scenes to be judged fairly: `cap`, unless an image has
/// more objects than that; then twice as many as the fullest has, rounded up to a hundred.
int detection_cap(std::span<const TruthObject> truth, int cap = standard_detection_cap);

/// What depends on the kind of shape being judged. The arguments are positions in the two lists. Threads call both.
struct Overlap {
  std::function<double(size_t detection)> area;
  /// With a crowd region, the intersection over the detection's own area.
  std::function<double(size_t detection, size_t truth)> iou;
  bool is_oks = false;  ///< COCO then counts fewer detections, and has no band of small objects
};

/// COCO's evaluation, with pycocotools' results. Class indices must be in [0, class_count).
/// It takes 4 bytes for each detection, and more only for those that match an object.
Metrics evaluate_overlaps(std::span<const TruthObject> truth, ScoredObjects detections, int class_count,
                          const Overlap& overlap);

/// It refers to both lists.
Overlap box_overlap(std::span<const TruthObject> truth, ScoredObjects detections);
Metrics evaluate_boxes(std::span<const TruthObject> truth, ScoredObjects detections, int class_count);

/// Every object of a split; image indices are positions in it.
std::vector<TruthObject> truth_of(const Split& split);

}  // namespace lanner
