#pragma once

#include <optional>

#include "lanner/base/observer.h"
#include "lanner/train/recipe.h"
#include "lanner/train/run_state.h"
#include "lanner/train/step.h"

namespace lanner {

/// What a run does about bad steps and broken weights. Its counts are in the RunState, so that they outlive a process.
class DivergenceHandler {
 public:
  DivergenceHandler(RunContext& run, Recoveries& recoveries, Stepper& stepper)
      : run_(run), recoveries_(recoveries), stepper_(stepper) {}

  /// Records that the latest step is not applied. Under --strict, throws `diverged`.
  void skip_step(const std::string& objection);
  /// Why the weights are broken, if they are: one is not finite, or with `by_loss`, they give no sane loss.
  std::optional<std::string> objection_to_weights(bool by_loss);
  /// Returns to a trusted checkpoint, with a lower rate. Throws `diverged` where that is no longer worth trying.
  void roll_back(const std::string& cause);

 private:
  RunContext& run_;
  Recoveries& recoveries_;
  Stepper& stepper_;
  std::set<std::string> bad_files_;  ///< every rank's, in the latest bad step
};

/// Warns if the finished run learned nothing, with the likely reasons. Where that follows divergence or a far too high
/// rate, the weights are taken to be broken, and it throws `diverged`. `ap50` is the best, if the run was evaluated.
void judge_run(const Job& job, const RunState& state, std::optional<double> ap50, const Observer& observer);

}  // namespace lanner
