#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "lanner/runtime/budget.h"
#include "lanner/train/first_plan.h"
#include "lanner/train/job.h"
#include "lanner/train/learner.h"

namespace lanner {

/// A learner, and a plan under which its worst case has been rehearsed.
struct Fit {
  std::unique_ptr<Budget> budget;
  std::unique_ptr<Learner> learner;
  Plan plan;
  Forecast forecast;
  int64_t beside_bytes = 0;  ///< the host memory to keep for the loader and the samples in hand
};

/// Where the search begins, if not at the fastest plan.
struct PlanStart {
  std::optional<Plan> earlier;  ///< a resumed run keeps its plan while it fits
  int64_t rungs_down = 0;
};

/// Finds the fastest plan that fits, by running the worst case under it: the largest canvas
/// with the most crowded image's labels, in training and in evaluation. `load` fills the new learner's state.
/// If nothing fits, throws `not-enough-memory` with options that do.
Fit fit_plan(const Job& job, const Allowance& allowance, const PlanStart& start,
             const std::function<void(const Learner&)>& load, const Observer& observer);

}  // namespace lanner
