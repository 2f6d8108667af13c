#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lanner/base/json.h"
#include "lanner/geometry/instance.h"
#include "lanner/metrics/coco.h"

namespace lanner {

/// What became of a detection, or for `missed`, of an object that no detection answers. Overlaps are of boxes, which
/// are turned where `FinerShapes` has such.
enum class Fate : uint8_t {
  hit,          ///< overlaps an object of its class by 0.5
  missed,       ///< nothing was detected there
  misplaced,    ///< overlaps an object of its class, but by 0.1 to 0.5
  confused,     ///< overlaps an object of another class by 0.5
  duplicate,    ///< overlaps by 0.5 an object that is answered, or lies mostly within one of its class
  false_alarm,  ///< none of these
};

constexpr std::array<std::string_view, 6> fate_names{"hit",      "missed",    "misplaced",
                                                     "confused", "duplicate", "false_alarm"};

/// A detection or a missed object.
struct Mark {
  Fate fate = Fate::hit;
  int class_index = 0;
  Box box;
  float score = 0;
  int object = -1;                         ///< the position in the truth of the object whose fate this is, if any
  std::shared_ptr<const Instance> shapes;  ///< with its turned box, points or mask's sketch, if known; not stored
};

struct FaultyImage {
  int image_index = 0;
  int64_t mistakes = 0;
  std::vector<Mark> marks;
};

/// A cell of the confusion matrix. -1 stands for no object, or for no detection.
struct Confusion {
  int labelled = -1;
  int detected = -1;
  int64_t count = 0;
};

/// How one class fares at its own threshold.
struct ClassPoint {
  double threshold = usual_threshold;
  std::optional<double> best_threshold;  ///< for these images, where `threshold` was given
  int64_t objects = 0;
  int64_t hits = 0;
  int64_t detections = 0;
  std::vector<uint8_t> f1_percents;  ///< at thresholds of 0, 0.01 and so on; empty for a class with no objects
  int64_t misplaced = 0;             ///< these two are 0 in what earlier releases stored
  int64_t duplicates = 0;

  Metric precision() const;
  Metric recall() const;
};

/// What the rows would gain, or if negative lose, with another value of one of `predict`'s options.
struct RowChange {
  double value = 0;
  int64_t hits = 0;
  int64_t others = 0;
};

/// How a model errs, with each class at its score threshold. Each object is a hit, missed, misplaced or confused.
struct Mistakes {
  std::optional<double>
      threshold;  ///< the common one, with the best F1; nothing where there is no hit, and then the rest is at 0.5
  std::array<int64_t, fate_names.size()> counts{};
  std::vector<Confusion> confusion;  ///< the cells that are not zero; a misplaced object is in two, with -1
  std::vector<FaultyImage> worst;    ///< a few, the worst first
  int64_t small_objects = 0;         ///< with a side under `small_side` as the network sees them
  int64_t small_hits = 0;
  double tight_share = 0;           ///< of the hits, those that overlap by 0.75
  std::vector<ClassPoint> classes;  ///< empty where all are at the common threshold and not told apart
  /// The mean over the images of how far the number of detections is from the number of objects.
  std::optional<double> count_error;
  int64_t small_confused = 0;
  double small_lost_side = 0;  ///< the mean short side of the small objects that are not hit, as the network sees them
  int64_t second_classes = 0;  ///< the duplicates that lie on an object of another class
  RowChange lower_threshold;   ///< for every class
  RowChange higher_threshold;  ///< the best one, where a lower one was given
  RowChange lower_iou;         ///< the limit within a class that removes the most mistakes, if any does

  // These two are not stored with a model's weights.
  std::vector<std::array<int32_t, fate_names.size()>> counts_by_image;
  std::shared_ptr<const std::vector<FaultyImage>> marked;  ///< the worst first, up to the two limits below

  static constexpr size_t most_marked_images = 2000;
  static constexpr size_t most_marks = 60'000;
  static constexpr int small_side = 16;

  int64_t count(Fate fate) const { return counts.at(static_cast<size_t>(fate)); }
  int64_t objects() const {
    return count(Fate::hit) + count(Fate::missed) + count(Fate::misplaced) + count(Fate::confused);
  }
  int64_t detections() const {
    return objects() - count(Fate::missed) + count(Fate::duplicate) + count(Fate::false_alarm);
  }
  double precision() const;
  double recall() const;
  double f1() const;
};

/// Score thresholds that are given, in place of the best ones.
struct Thresholds {
  double common = usual_threshold;
  std::vector<double> by_class;
};

/// What is known beyond upright boxes, by position in the two lists.
struct FinerShapes {
  std::span<const OrientedBox> true_boxes;  ///< both empty, or objects are compared by these
  std::span<const OrientedBox> found_boxes;
  std::function<std::shared_ptr<const Pose>(size_t)> true_pose;  ///< only for the marks; they may give null
  std::function<std::shared_ptr<const Pose>(size_t)> found_pose;
  std::function<Mask(size_t)> found_mask;  ///< the same
};

struct MistakeOptions {
  int class_count = 0;  ///< with 0, every class is at the common threshold
  int image_count = 0;
  std::optional<Thresholds> given;
  std::span<const uint8_t> has_row;  ///< for each detection, whether it takes part; empty if all do
  bool has_probabilities = false;
  FinerShapes shapes;
};

/// `scales` has, for each image, the factor by which the network sees it resized; it is empty where that is unknown.
/// A class's threshold lies between the common one and its own best, and the nearer to that the more objects it has.
Mistakes find_mistakes(std::span<const TruthObject> truth, ScoredObjects detections,
                       std::span<const double> scales = {}, const MistakeOptions& options = {});

/// Tells of each detection with a row whether it is a hit, unless a crowd region excuses it.
void for_each_verdict(std::span<const TruthObject> truth, ScoredObjects detections, std::span<const uint8_t> has_row,
                      const std::function<void(const ScoredObject&, bool)>& take, const FinerShapes& shapes = {});

/// The threshold, precision, recall and counts: what a report's `details` hold.
Json mistakes_json(const Mistakes& mistakes);

}  // namespace lanner
