#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "lanner/inference/hardware.h"
#include "lanner/runtime/budget.h"
#include "lanner/train/learner.h"
#include "lanner/train/sample_source.h"

namespace lanner {

/// A learner, and a plan under which its worst case has been rehearsed.
struct PlannedLearner {
  std::unique_ptr<Budget> budget;
  std::unique_ptr<Learner> learner;
  std::unique_ptr<SampleSource> samples;
  Plan plan;
  Forecast forecast;
  int64_t reserve_bytes = 0;    ///< the host memory to keep for the loader, the samples in hand and the run's records
  int64_t evaluator_bytes = 0;  ///< and what an evaluation adds to that
  int64_t needed_bytes = 0;     ///< the smallest budget for this plan
  int64_t room = 0;             ///< how many times over its micro-batch is sure to fit
  int64_t rows = 0;             ///< the detections that the model can give for a validation image
};

/// Where the search begins, if not at the fastest plan.
struct PlanStart {
  std::optional<Plan> earlier;  ///< a resumed run keeps its plan while it fits
  int64_t reductions = 0;       ///< so many smaller plans further on
};

/// Finds the fastest plan that fits, by running the worst case under it: the largest canvas
/// with as many labels as a sample can have, in training and in evaluation. `load` fills the new learner's state.
/// If nothing fits, throws `not-enough-memory` with options that do.
PlannedLearner fit_plan(const Job& job, const Hardware& hardware, const PlanStart& start,
                        const std::function<void(const Learner&)>& load, const Observer& observer);

}  // namespace lanner
