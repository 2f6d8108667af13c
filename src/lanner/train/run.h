#pragma once

#include "lanner/train/checkpoints.h"
#include "lanner/train/invocation.h"
#include "lanner/train/trainer.h"
#include "lanner/train/validation.h"

namespace lanner {

/// A planned run, while it trains: the loop and the schedule. Its parts do the rest.
class Run {
 public:
  /// `fit` must outlive it.
  Run(const Job& job, const Invocation& invocation, const Observer& observer, const PlannedLearner& fit,
      const RunState& state);

  /// Trains to the end. `earlier` are the recoveries that led to this start.
  void train(std::vector<Recovery> earlier);
  /// Saves what a run that cannot go on has done, if its weights are healthy.
  void save_before_leaving();
  void describe(RunOutcome& outcome);

 private:
  bool is_done() const { return run_.state.progress >= 1 || validator_.is_out_of_patience(); }
  double ending_seconds() const;
  void step();
  void advance(double seconds);
  void report(const StepResult& result, double rate);
  void tell_events(const StepResult& result, double rate);
  void evaluate();
  void roll_back(const std::string& cause);
  void finish();
  void warn_of_excess();
  /// Tells the invocation how the run stands.
  void publish();

  const Invocation& invocation_;
  Trainer trainer_;
  RunContext& run_ = trainer_.run;
  Checkpointer checkpointer_{run_, trainer_.recoveries};
  Validator validator_{run_, trainer_.recoveries};
  double closing_seconds_;
  double published_seconds_ = 0;
  double logged_progress_ = -1;
  struct {
    int64_t number = 0;  ///< of complete epochs before it
    int64_t steps = 0;
    double loss_sum = 0;
  } epoch_;
};

}  // namespace lanner
