#pragma once

#include <functional>
#include <memory>
#include <set>

#include "lanner/train/best_weights.h"
#include "lanner/train/checkpoints.h"
#include "lanner/train/missing_images.h"
#include "lanner/train/planner.h"
#include "lanner/train/trainer.h"

namespace lanner {

/// A planned run, while it trains. run.cpp has the loop and the schedule, run_step.cpp a step's gradients, and
/// run_recovery.cpp what goes wrong. Every rank goes through the same states: whatever follows from a clock or from the
/// run's files is the leader's decision.
class Run {
 public:
  Run(const Job& job, const Sitting& sitting, const Observer& observer, Fit fit, RunState state);

  /// Logs and records something that the run got past.
  void note_recovery(Recovery recovery);
  /// Writes a checkpoint and reads it back, then trains to the end.
  void train();
  /// Saves what a run that cannot go on has done, if its weights are healthy.
  void save_before_leaving();
  void describe(RunOutcome& outcome);

 private:
  Moment now() const { return {state_.now.step, clock_.seconds()}; }
  bool is_done() const;
  bool evaluation_is_due() const;
  double closing_seconds() const;

  StepResult gradients_in(Precision precision, double loss_scale);
  StepResult compute_step();
  void step();
  void advance(double seconds);
  void report(const StepResult& result, double rate);
  LogRow& log_row();
  std::optional<Evaluation> evaluation_by_all();
  void evaluate();
  void save();
  void finish();
  /// Tells the sitting how the run stands.
  void publish();

  /// Does `work`, and each time that it runs out of memory, does it again under a smaller plan.
  void within_memory(std::string_view what, const std::function<void()>& work);
  /// note_recovery for what only this rank has met. The leader hears of it in share_recoveries.
  void note_own_recovery(Recovery recovery);
  void share_recoveries();
  void leave_out(const ImageFile& image, const Error& error);
  void skip_step(const std::string& objection);
  /// Whether the weights are finite and give a sane loss. If not, the run is rolled back.
  bool confirm_weights(bool by_loss);
  void roll_back(const std::string& cause);

  const Job& job_;
  const Recipe& recipe_;
  const Observer& observer_;
  Team& team_;
  GradientSum gradient_sum_;
  RunFiles files_;
  const Sitting& sitting_;
  Stopwatch clock_;
  Fit fit_;
  RunState state_;
  Checkpoints checkpoints_;
  BestWeights best_;
  MissingImages missing_;
  std::unique_ptr<Loader> loader_;  ///< null, or at the start of the next step
  std::set<std::string> step_files_;
  std::vector<Recovery> unshared_;
  Moment saved_;
  double published_seconds_ = 0;
  bool updating_ = false;
  double logged_progress_ = -1;
  double save_seconds_ = 0;
  double evaluation_seconds_;
};

}  // namespace lanner
