#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/base/stopwatch.h"
#include "lanner/inference/trained_model.h"
#include "lanner/machine/process.h"
#include "lanner/metrics/summary.h"
#include "lanner/train/recipe.h"
#include "lanner/train/run_state.h"

namespace lanner {

/// How a run stands. It is filled in as far as the run gets, whether or not it then throws.
struct RunOutcome {
  bool started = false;  ///< the run folder has been written to
  RunState state;
  Forecast forecast;
  int64_t peak_bytes = 0;
  Json metrics = Json::object();  ///< of the best weights
  Json details = Json::object();
  std::optional<Evaluation> evaluation;
};

/// One process's work on a run, which may be the first or a resumption.
struct Invocation {
  RunFiles files;
  Stopwatch clock;  ///< since the user gave the command
  Deaths deaths;    ///< of the processes that the supervisor started before this one
  /// Called once a plan fits, before anything is written.
  std::function<void(const Plan&, const Forecast&)> on_planned = [](const Plan&, const Forecast&) {};
  /// Called on the first rank: at the start, after each evaluation and rollback, and about every half minute. It is
  /// told whether the loader is idle, so that its memory is free for decoding images.
  std::function<void(const RunOutcome&, bool)> on_change = [](const RunOutcome&, bool) {};
  int64_t page_script_bytes = 0;  ///< of the report that `on_change` writes
  /// What the caller needs afterwards for the images that the job now judges, within a time limit.
  std::function<double()> closing_seconds = [] { return 0.0; };
  int64_t closing_bytes = 0;  ///< and of the disk
};

/// Plans a run without training, or writing anything. Under a time limit, both this and run_job may leave the job with
/// a part of its validation images.
std::pair<Plan, Forecast> plan_job(Job& job, const Invocation& invocation, const Observer& observer);

/// Trains to the end of the recipe, from the folder's newest sound checkpoint if it has one. The caller holds the
/// folder's lock. Throws Error, with Failure::stopped after a checkpoint that the same job can go on from.
void run_job(Job& job, const Invocation& invocation, const Observer& observer, RunOutcome& outcome);

}  // namespace lanner
