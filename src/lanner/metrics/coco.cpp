#include "lanner/metrics/coco.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "lanner/base/threads.h"

namespace lanner {
namespace {

constexpr int threshold_count = 10;
constexpr int threshold_50 = 0;
constexpr int threshold_75 = 5;
constexpr int recall_steps = 100;

// Both grids are computed as numpy.linspace computes them, since values do fall exactly on them.
constexpr double iou_threshold(int i) { return i == threshold_count - 1 ? 0.95 : 0.5 + i * ((0.95 - 0.5) / 9); }
constexpr double recall_threshold(int i) { return i * (1.0 / recall_steps); }

/// All, small, medium and large. Both ends belong to a band.
constexpr int band_count = 4;
constexpr std::array<std::array<double, 2>, band_count> bands = {
    {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};

/// Matching happens once for each band and threshold. A set of those trials is a bit mask.
using Trials = uint64_t;

constexpr Trials trial(int band, int threshold) { return Trials{1} << (band * threshold_count + threshold); }

constexpr Trials trials_of(int band) { return trial(band + 1, 0) - trial(band, 0); }

Trials trials_outside(double area) {
  Trials trials = 0;
  for (int band = 0; band < band_count; ++band) {
    if (area < bands[band][0] || area > bands[band][1]) trials |= trials_of(band);
  }
  return trials;
}

Trials trials_ignoring(const TruthObject& object) {
  return object.crowd || object.ignored ? ~Trials{0} : trials_outside(object.area);
}

/// The detections of a class in an image that count.
struct Caps {
  int standard = 0;
  int raised = 0;
};

/// A detection's place among those of its class: the least is the best.
struct Standing {
  double negated_score = 0;
  int image_index = 0;
  int rank = 0;  ///< within its image

  auto operator<=>(const Standing&) const = default;
};

/// What became of one detection. In a trial where it is neither a hit nor a miss, it is ignored.
struct Outcome {
  Standing standing;
  Trials hits = 0;
  Trials misses = 0;
  /// Most detections match nothing, and a curve needs only their number. These stand between the outcome before and
  /// this one: in each band under the standard cap, and then of any size under the raised cap.
  std::array<uint32_t, band_count + 1> plain_misses{};
};

/// Gives the objects of one class in one image to its detections, which must come best first.
class Matcher {
 public:
  Matcher(std::span<const TruthObject> truth, const Overlap& overlap) : truth_(truth), overlap_(overlap) {}

  void start_image(std::span<const uint32_t> objects) {
    targets_.clear();
    for (const size_t index : objects) targets_.push_back({index, trials_ignoring(truth_[index])});
  }

  /// Nothing if it is near no object.
  std::optional<Outcome> match(size_t detection, const Standing& standing) {
    candidates_.clear();
    for (Target& target : targets_) {
      target.iou = overlap_.iou(detection, target.index);
      if (target.iou >= iou_threshold(0)) candidates_.push_back(&target);
    }
    if (candidates_.empty()) return std::nullopt;
    Outcome outcome{.standing = standing, .misses = ~trials_outside(overlap_.area(detection))};
    for (int band = 0; band < band_count; ++band) {
      for (int threshold = 0; threshold < threshold_count; ++threshold) {
        const Trials bit = trial(band, threshold);
        Target* best = best_candidate(bit, iou_threshold(threshold));
        if (best == nullptr) continue;
        if (!truth_[best->index].crowd) best->taken |= bit;
        outcome.misses &= ~bit;
        outcome.hits |= bit & ~best->ignored;
      }
    }
    return outcome;
  }

 private:
  struct Target {
    size_t index = 0;
    Trials ignored = 0;
    Trials taken = 0;
    double iou = 0;  ///< with the detection in hand
  };

  /// An object that counts beats any that is ignored; then the higher IoU wins, and then the later object.
  Target* best_candidate(Trials bit, double least_iou) const {
    const auto merit = [bit](const Target* target) { return std::pair((target->ignored & bit) == 0, target->iou); };
    Target* best = nullptr;
    for (Target* target : candidates_) {
      if (target->iou < least_iou || (target->taken & bit) != 0) continue;
      if (best == nullptr || merit(target) >= merit(best)) best = target;
    }
    return best;
  }

  std::span<const TruthObject> truth_;
  const Overlap& overlap_;
  std::vector<Target> targets_;
  std::vector<Target*> candidates_;
};

/// The outcomes of those of one class's detections that are near an object, best first. `objects` and `found` are the
/// class's positions in the two lists.
std::vector<Outcome> match_class(std::span<const TruthObject> truth, ScoredObjects detections,
                                 std::vector<uint32_t> objects, std::vector<uint32_t> found, Caps caps,
                                 const Overlap& overlap) {
  const auto image_of = [&](size_t i) { return truth[i].image_index; };
  std::ranges::stable_sort(objects, {}, image_of);
  detections.sort_by_image(found);
  const auto for_each_counted = [&](const auto& visit) {
    Standing standing;
    for (size_t i = 0; i < found.size(); ++i) {
      const ScoredObject detection = detections[found[i]];
      const bool goes_on = i > 0 && detection.image_index == standing.image_index;
      standing = {-detection.score, detection.image_index, goes_on ? standing.rank + 1 : 0};
      if (standing.rank < caps.raised) visit(i, standing);
    }
  };
  Matcher matcher(truth, overlap);
  std::vector<Outcome> outcomes;
  std::vector<bool> is_near(found.size());
  for_each_counted([&](size_t i, const Standing& standing) {
    if (standing.rank == 0) matcher.start_image(std::ranges::equal_range(objects, standing.image_index, {}, image_of));
    const auto outcome = matcher.match(found[i], standing);
    if (outcome) outcomes.push_back(*outcome);
    is_near[i] = outcome.has_value();
  });
  std::ranges::sort(outcomes, {}, &Outcome::standing);
  for_each_counted([&](size_t i, const Standing& standing) {
    const auto next =
        is_near[i] ? outcomes.end() : std::ranges::lower_bound(outcomes, standing, {}, &Outcome::standing);
    if (next == outcomes.end()) return;
    const Trials misses = ~trials_outside(overlap.area(found[i]));
    for (int band = 0; band < band_count && standing.rank < caps.standard; ++band)
      next->plain_misses[band] += (misses & trial(band, 0)) != 0 ? 1 : 0;
    next->plain_misses[band_count] += (misses & trial(0, 0)) != 0 ? 1 : 0;
  });
  return outcomes;
}

struct Curve {
  double average_precision = 0;
  double recall = 0;
};

/// Under a cap below the standard one, only the recall is right.
Curve trace_curve(const std::vector<Outcome>& outcomes, int band, int threshold, int cap, Caps caps, double objects,
                  std::vector<float>* samples = nullptr) {
  std::vector<double> precisions;  // at each hit
  int64_t counted = 0;
  for (const auto& [standing, hits, misses, plain_misses] : outcomes) {
    const Trials bit = standing.rank < cap ? trial(band, threshold) : 0;
    counted += plain_misses[cap > caps.standard ? band_count : band] + (((hits | misses) & bit) != 0 ? 1 : 0);
    if ((hits & bit) != 0)
      precisions.push_back(static_cast<double>(precisions.size() + 1) / static_cast<double>(counted));
  }
  for (size_t i = precisions.size(); i > 1; --i) precisions[i - 2] = std::max(precisions[i - 2], precisions[i - 1]);
  double sum = 0;
  size_t hit = 0;
  for (int step = 0; step <= recall_steps; ++step) {
    while (hit < precisions.size() && static_cast<double>(hit + 1) / objects < recall_threshold(step)) ++hit;
    if (hit == precisions.size()) break;
    sum += precisions[hit];
    if (samples != nullptr) samples->push_back(static_cast<float>(precisions[hit]));
  }
  return {sum / (recall_steps + 1), static_cast<double>(precisions.size()) / objects};
}

Curve mean_curve(const std::vector<Outcome>& outcomes, int band, int cap, Caps caps, double objects) {
  Curve sum;
  for (int threshold = 0; threshold < threshold_count; ++threshold) {
    const Curve curve = trace_curve(outcomes, band, threshold, cap, caps, objects);
    sum.average_precision += curve.average_precision;
    sum.recall += curve.recall;
  }
  return {sum.average_precision / threshold_count, sum.recall / threshold_count};
}

/// The twelve standard figures, then AP at the raised cap, AR50 and AR75.
using Figures = std::array<Metric, 15>;

Figures class_figures(const std::vector<Outcome>& outcomes, const std::array<double, band_count>& objects, Caps caps,
                      std::vector<float>& precisions) {
  const int cap = caps.standard;
  Figures figures;
  auto& [ap, ap50, ap75, ap_small, ap_medium, ap_large, ar1, ar10, ar100, ar_small, ar_medium, ar_large, raised, ar50,
         ar75] = figures;
  const auto fill_band = [&](int band, Metric& precision, Metric& recall) {
    if (objects[band] == 0) return;
    const Curve curve = mean_curve(outcomes, band, cap, caps, objects[band]);
    precision = curve.average_precision;
    recall = curve.recall;
  };
  fill_band(0, ap, ar100);
  fill_band(1, ap_small, ar_small);
  fill_band(2, ap_medium, ar_medium);
  fill_band(3, ap_large, ar_large);
  if (objects[0] == 0) return figures;
  const Curve at_50 = trace_curve(outcomes, 0, threshold_50, cap, caps, objects[0], &precisions);
  const Curve at_75 = trace_curve(outcomes, 0, threshold_75, cap, caps, objects[0]);
  ap50 = at_50.average_precision;
  ap75 = at_75.average_precision;
  ar50 = at_50.recall;
  ar75 = at_75.recall;
  ar1 = mean_curve(outcomes, 0, 1, caps, objects[0]).recall;
  ar10 = mean_curve(outcomes, 0, 10, caps, objects[0]).recall;
  if (caps.raised > cap) raised = mean_curve(outcomes, 0, caps.raised, caps, objects[0]).average_precision;
  return figures;
}

Metric mean_over_classes(const std::vector<Figures>& classes, size_t figure) {
  double sum = 0;
  int count = 0;
  for (const Figures& figures : classes) {
    sum += figures[figure].value_or(0);
    count += figures[figure] ? 1 : 0;
  }
  return count > 0 ? Metric(sum / count) : std::nullopt;
}

std::vector<std::vector<uint32_t>> positions_by_class(const auto& items, int class_count) {
  std::vector<uint32_t> counts(class_count);
  for (size_t i = 0; i < items.size(); ++i) ++counts.at(items[i].class_index);
  std::vector<std::vector<uint32_t>> positions(class_count);
  for (int i = 0; i < class_count; ++i) positions[i].reserve(counts[i]);
  for (uint32_t i = 0; i < items.size(); ++i) positions[items[i].class_index].push_back(i);
  return positions;
}

int most_objects_in_one_image(std::span<const TruthObject> truth) {
  std::unordered_map<int, int> counts;
  int most = 0;
  for (const TruthObject& object : truth) {
    if (!object.crowd && !object.ignored) most = std::max(most, ++counts[object.image_index]);
  }
  return most;
}

}  // namespace

void ScoredObjects::sort_by_image(std::span<uint32_t> positions) const {
  const auto sort_in = [&](auto list) {
    const auto key = [&](uint32_t i) { return std::tuple(list[i].image_index, -list[i].score, i); };
    if (!std::ranges::is_sorted(positions, {}, key)) std::ranges::sort(positions, {}, key);
  };
  compact_.empty() ? sort_in(exact_) : sort_in(compact_);
}

Box box_from(const CocoBox& box) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  return {narrow(box.x), narrow(box.y), narrow(box.x + box.width), narrow(box.y + box.height)};
}

double box_iou(const CocoBox& found, const CocoBox& object, bool crowd) {
  const double width = std::min(found.x + found.width, object.x + object.width) - std::max(found.x, object.x);
  const double height = std::min(found.y + found.height, object.y + object.height) - std::max(found.y, object.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  const double own = found.width * found.height;
  return shared / (crowd ? own : own + object.width * object.height - shared);
}

int detection_cap(std::span<const TruthObject> truth, int cap) {
  const int most = most_objects_in_one_image(truth);
  return most <= cap ? cap : (2 * most + 99) / 100 * 100;
}

Metrics evaluate_overlaps(std::span<const TruthObject> truth, ScoredObjects detections, int class_count,
                          const Overlap& overlap) {
  const int cap = overlap.is_oks ? keypoint_detection_cap : standard_detection_cap;
  const Caps caps{cap, detection_cap(truth, cap)};
  Metrics metrics{.detections = static_cast<int64_t>(detections.size()),
                  .most_objects = most_objects_in_one_image(truth),
                  .raised_cap = caps.raised,
                  .cap = cap};
  for (size_t i = 0; i < detections.size(); ++i)
    metrics.highest_score = std::max(metrics.highest_score, std::optional(detections[i].score));

  auto objects = positions_by_class(truth, class_count);
  auto found = positions_by_class(detections, class_count);
  std::vector<Figures> classes(class_count);
  metrics.classes.resize(class_count);
  for_each_in_parallel(class_count, [&](size_t index) {
    std::array<double, band_count> counts{};
    for (const size_t object : objects[index]) {
      const Trials ignored = trials_ignoring(truth[object]);
      for (int band = 0; band < band_count; ++band) counts[band] += (ignored & trial(band, 0)) == 0 ? 1 : 0;
    }
    if (overlap.is_oks) counts[1] = 0;
    const auto outcomes =
        match_class(truth, detections, std::move(objects[index]), std::move(found[index]), caps, overlap);
    std::vector<float> precisions;
    const Figures& figures = classes[index] = class_figures(outcomes, counts, caps, precisions);
    metrics.classes[index] = {static_cast<int64_t>(counts[0]), figures[0], figures[1], figures[2],
                              std::move(precisions)};
  });
  for (const ClassMetrics& one : metrics.classes) metrics.objects += one.objects;
  for (size_t i = 0; i < metrics.values.size(); ++i) metrics.values[i] = mean_over_classes(classes, i);
  metrics.raised_cap_ap = mean_over_classes(classes, metrics.values.size());
  metrics.ar50 = mean_over_classes(classes, metrics.values.size() + 1);
  metrics.ar75 = mean_over_classes(classes, metrics.values.size() + 2);
  return metrics;
}

Overlap box_overlap(std::span<const TruthObject> truth, ScoredObjects detections) {
  return {.area = [=](size_t i) { return detections[i].box.width * detections[i].box.height; },
          .iou = [=](size_t i, size_t j) { return box_iou(detections[i].box, truth[j].box, truth[j].crowd); }};
}

Metrics evaluate_boxes(std::span<const TruthObject> truth, ScoredObjects detections, int class_count) {
  return evaluate_overlaps(truth, detections, class_count, box_overlap(truth, detections));
}

}  // namespace lanner
