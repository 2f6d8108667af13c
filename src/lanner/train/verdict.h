#pragma once

#include <optional>

#include "lanner/base/observer.h"
#include "lanner/train/job.h"
#include "lanner/train/run_state.h"

namespace lanner {

/// Warns if the finished run learned nothing, with the likely reasons. Where that follows divergence or a far too high
/// rate, the weights are taken to be broken, and it throws `diverged`. `ap50` is the best, if the run was evaluated.
void judge_run(const Job& job, const RunState& state, std::optional<double> ap50, const Observer& observer);

/// The remedy for a run that diverged.
std::string divergence_help(const Recipe& recipe);

}  // namespace lanner
