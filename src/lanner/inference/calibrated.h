#pragma once

#include "lanner/inference/predictor.h"

namespace lanner {

/// Gives each detection its calibrated score, and puts the best first again. Rows are chosen before that, since the
/// curves are fitted to the classes that win their objects, and say nothing of which should.
void calibrate(std::vector<Instance>& found, std::span<const ScoreCurve> calibration);

/// The least of the network's own scores that can become this probability.
double before_calibration(double probability, std::span<const ScoreCurve> calibration);

/// Predictor::detect_each, where the scores in `options` are calibrated ones, though those of the results are not yet.
/// Images that reach a cap share one warning.
void detect_for_rows(const Predictor& model, std::span<const ImageFile* const> images, PredictorOptions options,
                     const Observer& observer, const TakeDetections& take);

}  // namespace lanner
