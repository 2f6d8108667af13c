#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/summary.h"
#include "lanner/report/page.h"

namespace lanner::report {

/// Counts by split and class, and the sizes of images and objects.
void add_dataset(Page& page, const std::vector<Class>& classes, const DatasetSummary& summary);

/// Each with its examples and its remedy.
void add_findings(Page& page, const Diagnostics& diagnostics);

}  // namespace lanner::report
