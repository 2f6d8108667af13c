#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lanner/inference/plan.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// Tells a healthy step from a bad one, and a bad step from a run that has diverged.
struct Guard {
  double first_loss = 0;     ///< of the first healthy step that had objects; 0 before it
  double recent_loss = 0;    ///< a running mean
  double strikes = 0;        ///< rise with each bad step, and fall slowly with healthy ones
  int64_t first_strike = 0;  ///< the step at which they last began

  /// Why a step with these figures must not be applied, or nothing.
  std::optional<std::string> objection(double loss, double gradient_norm) const;
  void record_healthy(double loss, int64_t objects);
  void record_bad(int64_t step);
  bool has_diverged() const { return strikes >= 3; }
};

/// Something that went wrong, and that the run got past.
struct Recovery {
  int64_t step = 0;
  std::string kind;  ///< also the code of its warning
  std::string message;
  std::vector<std::string> files;
};

/// A row of metrics.csv: figures by column name.
using LogRow = std::map<std::string, double>;

/// All that a checkpoint holds beside tensors.
struct RunState {
  Moment now;           ///< `step` counts the steps done, skipped ones included
  int64_t updates = 0;  ///< the steps that were applied
  Interval length;      ///< of the schedule in force, from step 0
  Moment origin;        ///< where that schedule began: later than 0 once a run is extended
  double progress = 0;  ///< of that schedule, 0..1
  Moment evaluated;
  double evaluated_progress = 0;
  double rate_scale = 1;  ///< lowered by each rollback
  int rollbacks = 0;
  int64_t rolled_back_to = -1;
  Guard guard;
  Plan plan;
  std::vector<Recovery> recoveries;
  std::vector<LogRow> log;
  std::vector<double> step_seconds;  ///< of the latest steps
  double loss_scale = 1024;          ///< for fp16
  int64_t views = 0;                 ///< how many of its Views the run trains on, once it has their features
  int64_t judged_images = 0;         ///< how many of its validation images a timed run judges; 0 for all
  std::array<int64_t, precision_names.size()> overflows{};  ///< the steps that were done again in fp32, by precision
};

/// Begins a new schedule at the present step, if `length` is not that of the one in force.
void begin_schedule(RunState& state, Interval length);

/// 0 before the first step.
double median_step_seconds(const RunState& state);

Json state_json(const RunState& state);
RunState state_from_json(const Json& json);
Json recoveries_json(const std::vector<Recovery>& recoveries);
std::vector<Recovery> recoveries_from_json(const Json& json);

/// The text of metrics.csv.
std::string log_csv(const std::vector<LogRow>& log);

}  // namespace lanner
