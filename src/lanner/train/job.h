#pragma once

#include <optional>

#include "lanner/dataset/dataset.h"
#include "lanner/inference/plan.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// When a run evaluates, saves and gives up. Unlike the recipe, this may change when it is resumed.
struct Routine {
  std::optional<Interval> eval_every;  ///< by default, as often as costs a few percent of the time
  Interval checkpoint_every{.seconds = 300};
  Interval patience;
  bool strict = false;  ///< fail where a step would be skipped or the run rolled back
};

/// All that a run is given.
struct Job {
  Recipe recipe;
  fs::path weights_file;             ///< what `recipe.weights` names; empty to train from scratch
  const Dataset* dataset = nullptr;  ///< has `train`, and `val` unless the run never evaluates
  Resources resources;
  Routine routine;

  const Split& training() const { return *dataset->find_split("train"); }
  /// Null if the run never evaluates.
  const Split* validation() const {
    return routine.eval_every && routine.eval_every->is_never() ? nullptr : dataset->find_split("val");
  }
};

/// What the rehearsal says of the run. Times are for people and for --time; no plan depends on them.
struct Forecast {
  int64_t budget_bytes = 0;
  int64_t planned_bytes = 0;
  double step_seconds = 0;
  double evaluation_seconds = 0;
  double planning_seconds = 0;
};

}  // namespace lanner
