#pragma once

#include "lanner/base/json.h"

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
  Json frames_per_second;       ///< that the best weights predict here; only with --fps
  Json reported;                ///< see reported_json
};

Json report_json(const TrainReport& report);

}  // namespace lanner
