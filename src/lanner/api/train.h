#pragma once

#include <string>

#include "lanner/api/recipe_file.h"
#include "lanner/api/train_options.h"
#include "lanner/base/observer.h"

namespace lanner {

struct MemoryReport {
  int64_t budget_bytes = 0;
  int64_t planned_bytes = 0;
  int64_t peak_bytes = 0;
};

/// What summary.json holds, beside its format version and diagnostics.
struct TrainReport {
  std::string status = "failed";  ///< or "stopped", or "finished"
  int64_t steps = 0;
  double seconds = 0;       ///< over every process that worked on the run
  double step_seconds = 0;  ///< the median
  double planning_seconds = 0;
  Json recipe;
  Json plan;
  MemoryReport memory;
  Json recoveries = Json::array();
  Json metrics = Json::object();  ///< of the best weights; empty if the run has not been evaluated
  Json details = Json::object();
  Json limits = Json::array();  ///< what most limits the model, the gravest first
  Json reported;                ///< see reported_json
};

Json report_json(const TrainReport& report);

/// Checks, plans, trains and evaluates. The same options again resume the run, and leave a finished one untouched.
/// `report` is filled in as far as the run gets, also when this throws.
void train(const TrainOptions& options, const Observer& observer, TrainReport& report);

}  // namespace lanner
