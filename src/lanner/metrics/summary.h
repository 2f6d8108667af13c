#pragma once

#include <string>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/json.h"
#include "lanner/metrics/coco.h"

namespace lanner {

/// The twelve figures by name, null where there are no objects: what goes under `metrics.bbox`.
Json metrics_json(const Metrics& metrics);

/// The rest, for `details.bbox`: counts, the highest score, AP at the raised cap, and each class's figures.
Json details_json(const Metrics& metrics, const std::vector<std::string>& class_names);

/// Warnings about figures that would mislead: no objects, no detections, none that match, or crowded images.
Diagnostics metrics_warnings(const Metrics& metrics);

}  // namespace lanner
