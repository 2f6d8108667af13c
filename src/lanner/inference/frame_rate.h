#pragma once

#include "lanner/inference/plan.h"
#include "lanner/inference/predictor.h"

// How many pictures a second a model predicts here. They go one at a time, as a camera's frames do, from their files to
// their rows. `images` are a sample of what it is for.

namespace lanner {

/// Of a weights file, at its own thresholds.
double frames_per_second(const fs::path& weights, const Split& images, const Resources& resources,
                         const Observer& observer);

/// The same for one that is open, with `for_a_camera` resources. It sees each image about once, or fewer of them.
double frames_per_second(const Predictor& model, const Split& images, const Observer& observer);
Resources for_a_camera(Resources resources);

/// Of a model that has yet to be trained, if it finds as many objects as the images have.
double frames_per_second(const ModelDescription& model, const Split& images, const Resources& resources,
                         const Observer& observer);

/// Such as "0.45" or "118".
std::string rate_text(double fps);

constexpr double long_round_seconds = 1.5;

/// What timing a weights file takes, at most, if it reaches this rate.
inline double measuring_seconds(double fps) { return long_round_seconds + 1 + 8 / fps; }

}  // namespace lanner
