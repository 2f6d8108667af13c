#pragma once

#include "lanner/dataset/findings.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/load_options.h"

namespace lanner {

/// Leaves only the records that training may use, each once and each in a split.
void settle_splits(Labels& labels, const LoadOptions& options, Findings& findings);

/// Reports images whose bytes occur twice, within a split or across two.
void report_duplicate_images(const Dataset& dataset, Findings& findings);

}  // namespace lanner
