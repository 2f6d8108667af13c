#pragma once

#include <string>

#include "lanner/options/recipe_file.h"
#include "lanner/options/train_options.h"
#include "lanner/runs/plan_report.h"

namespace lanner {

/// Checks the data, and rehearses the run's worst case on this machine. It trains nothing, and writes no run.
PlanReport plan(const TrainOptions& given, const Observer& observer = {});

}  // namespace lanner
