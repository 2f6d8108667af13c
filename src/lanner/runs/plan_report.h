#pragma once

#include "lanner/base/observer.h"
#include "lanner/train/recipe.h"

namespace lanner {

struct PlanReport {
  Recipe recipe;
  Plan plan;
  Forecast forecast;
};

/// Warns where a time limit leaves too few steps to learn in, and names what would do.
void warn_of_too_little_time(const PlanReport& report, const Observer& observer);

/// What the job's report takes after its last evaluation, roughly.
double closing_seconds(const Job& job);

/// The whole run's wall time, roughly. A time limit that cannot be kept has been refused.
double expected_seconds(const PlanReport& report);

/// Model, recipe, plan, memory and time, a line each.
std::string describe(const PlanReport& report);

}  // namespace lanner
