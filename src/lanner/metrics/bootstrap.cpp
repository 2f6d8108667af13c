#include "lanner/metrics/bootstrap.h"

#include "lanner/base/random.h"

namespace lanner {

ResampledAps resampled_aps(std::span<const TruthObject> truth, ScoredObjects detections, const Overlap& overlap,
                           int class_count, int image_count, int draws) {
  std::vector<std::vector<size_t>> objects_of(image_count), detections_of(image_count);
  for (size_t i = 0; i < truth.size(); ++i) objects_of[truth[i].image_index].push_back(i);
  for (size_t i = 0; i < detections.size(); ++i) detections_of[detections[i].image_index].push_back(i);
  ResampledAps aps(draws);
  for (int draw = 0; draw < draws; ++draw) {
    Random random(0, draw, "bootstrap");
    std::vector<TruthObject> own_truth;
    std::vector<ScoredObject> own_detections;
    std::vector<size_t> truth_origins, detection_origins;
    for (int image = 0; image < image_count; ++image) {
      const int64_t source = random.below(image_count);
      for (const size_t i : objects_of[source])
        own_truth.emplace_back(truth[truth_origins.emplace_back(i)]).image_index = image;
      for (const size_t i : detections_of[source])
        own_detections.emplace_back(detections[detection_origins.emplace_back(i)]).image_index = image;
    }
    const Metrics metrics = evaluate_overlaps(
        own_truth, own_detections, class_count,
        {[&](size_t i) { return overlap.area(detection_origins[i]); },
         [&](size_t i, size_t j) { return overlap.iou(detection_origins[i], truth_origins[j]); }, overlap.is_oks});
    for (const ClassMetrics& own : metrics.classes) aps[draw].push_back(own.ap);
    aps[draw].push_back(metrics.ap());
  }
  return aps;
}

std::optional<std::pair<double, double>> difference_interval(const ResampledAps& first, const ResampledAps& second,
                                                             size_t column) {
  std::vector<double> differences;
  for (size_t draw = 0; draw < first.size(); ++draw) {
    const Metric before = first[draw][column];
    const Metric after = second[draw][column];
    if (before && after) differences.push_back(*after - *before);
  }
  if (2 * differences.size() <= first.size()) return std::nullopt;
  std::ranges::sort(differences);
  const size_t tail = differences.size() / 40;
  return std::pair{differences[tail], differences[differences.size() - 1 - tail]};
}

}  // namespace lanner
