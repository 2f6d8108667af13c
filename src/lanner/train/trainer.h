#pragma once

#include "lanner/train/divergence.h"
#include "lanner/train/planner.h"

namespace lanner {

/// Makes a planned learner's steps, for a run and for an audit's folds alike. Its caller owns the schedule, and moves
/// the state's step and progress on.
class Trainer {
 public:
  /// All but `clock` and `state` must outlive it. `files` are used only to roll back.
  Trainer(const Job& job, const Observer& observer, const PlannedLearner& fit, RunFiles files = {},
          Stopwatch clock = Stopwatch(), RunState state = {});

  struct Step {
    StepResult result;
    double rate = 0;
    std::optional<std::string> objection;  ///< why it was skipped
  };

  /// Works out the gradient, and applies it unless the guard objects.
  Step step();

  RunContext run;
  Recoveries recoveries;
  Stepper stepper{run, recoveries};
  DivergenceHandler divergence{run, recoveries, stepper};
};

}  // namespace lanner
