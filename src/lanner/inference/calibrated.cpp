#include "lanner/inference/calibrated.h"

#include <map>

namespace lanner {

void calibrate(std::vector<Instance>& found, std::span<const ScoreCurve> calibration) {
  if (calibration.empty()) return;
  for (Instance& one : found) one.score = static_cast<float>(calibration[one.class_index](one.score));
  std::multimap<float, Instance, std::greater<>> by_score;
  for (Instance& one : found) by_score.emplace(one.score, std::move(one));
  for (size_t i = 0; auto& [score, one] : by_score) found[i++] = std::move(one);
}

double before_calibration(double probability, std::span<const ScoreCurve> calibration) {
  double least = calibration.empty() ? probability : 1;
  for (const ScoreCurve& curve : calibration) least = std::min(least, curve.score_for(probability));
  return least;
}

void detect_for_rows(const Predictor& model, std::span<const ImageFile* const> images, PredictorOptions options,
                     const Observer& observer, const TakeDetections& take) {
  // Nearly every cell of a model passes some lower score, and ranking them all would take seconds.
  constexpr double least_worth_completing = 0.05;
  const std::vector<ScoreCurve>& calibration = model.description().calibration;
  options.min_score = before_calibration(options.min_score, calibration);
  if (options.complete_from)
    options.complete_from = before_calibration(std::max(*options.complete_from, least_worth_completing), calibration);

  std::optional<Diagnostic> capped;
  Observer gathering = observer;
  gathering.diagnostic = [&](const Diagnostic& one) {
    if (one.code != "detections-capped") return observer.diagnostic(one);
    if (!capped) return void(capped = one);
    ++capped->count;
    if (capped->examples.size() < 10) std::ranges::copy(one.examples, std::back_inserter(capped->examples));
  };
  model.detect_each(images, options, gathering, take);
  if (capped) observer.diagnostic(*capped);
}

}  // namespace lanner
