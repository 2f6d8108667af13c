#pragma once

#include <string>
#include <vector>

#include "lanner/metrics/coco.h"

namespace lanner::cli {

/// The twelve figures, each with its meaning.
std::string metrics_table(const Metrics& metrics);

/// One row for each class.
std::string class_table(const Metrics& metrics, const std::vector<std::string>& class_names);

}  // namespace lanner::cli
