#pragma once

#include "lanner/metrics/coco.h"

// How far a difference in AP could be due to the choice of images.
namespace lanner {

/// For each of `draws` sets of images, drawn with replacement: the AP of each class, and last that of all. Every model
/// is judged on the same sets.
using ResampledAps = std::vector<std::vector<Metric>>;
ResampledAps resampled_aps(std::span<const TruthObject> truth, ScoredObjects detections, const Overlap& overlap,
                           int class_count, int image_count, int draws);

/// The middle 95% of the second's AP less the first's, in one column. Nothing where most draws have no such object.
std::optional<std::pair<double, double>> difference_interval(const ResampledAps& first, const ResampledAps& second,
                                                             size_t column);

}  // namespace lanner
