#pragma once

#include <map>
#include <span>
#include <string>

#include "lanner/report/page.h"

namespace lanner::report {

/// A run's figures by name, one map for each logged step: the rows of metrics.csv.
using Log = std::span<const std::map<std::string, double>>;

/// Loss, AP, learning rate and memory. `budget_bytes` is drawn unless it is 0.
void add_curves(Page& page, Log log, int64_t budget_bytes);

/// Whether the run had few steps, or the last third of it still raised its AP by a tenth.
bool is_undertrained(Log log);

}  // namespace lanner::report
