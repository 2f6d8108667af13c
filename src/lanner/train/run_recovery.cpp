#include <fmt/format.h>

#include "lanner/base/units.h"
#include "lanner/runtime/device.h"
#include "lanner/train/run.h"
#include "lanner/train/verdict.h"

namespace lanner {
namespace {

constexpr int most_rollbacks = 4;
/// Recoveries past this many are still logged, but no longer carried in every checkpoint.
constexpr size_t most_recorded = 1000;

std::vector<Place> places_of(const auto& files) {
  std::vector<Place> places;
  places.reserve(files.size());
  for (const std::string& file : files) places.push_back({.file = file});
  return places;
}

}  // namespace

void Run::note_recovery(Recovery recovery) {
  observer_.diagnostic({.code = recovery.kind,
                        .severity = Severity::warning,
                        .message = recovery.message,
                        .examples = places_of(recovery.files)});
  if (state_.recoveries.size() < most_recorded) state_.recoveries.push_back(std::move(recovery));
}

void Run::note_own_recovery(Recovery recovery) {
  if (team_.leads()) return note_recovery(std::move(recovery));
  recovery.message.insert(0, fmt::format("rank {}: ", team_.rank()));
  unshared_.push_back(std::move(recovery));
}

void Run::share_recoveries() {
  for (const std::string& text : team_.gather(json_text(recoveries_json(std::exchange(unshared_, {})), -1))) {
    for (Recovery& recovery : recoveries_from_json(Json::parse(text))) note_recovery(std::move(recovery));
  }
}

void Run::within_memory(std::string_view what, const std::function<void()>& work) {
  // The smallest plan gets a second try, since another program may have held the memory for a moment.
  for (int spare_tries = 1;;) {
    fit_.budget->enforce(fit_.beside_bytes);
    if (has_memory_for(work)) return;
    loader_.reset();
    if (const auto smaller = smaller_plan(state_.plan)) {
      state_.plan = *smaller;
    } else if (spare_tries-- == 0) {
      fail(Failure::machine, "out-of-memory",
           fmt::format("{} ran out of memory under the smallest plan, with a budget of {}", what,
                       format_bytes(fit_.budget->bytes())),
           "free some memory or raise --memory, then run the same command again");
    }
    note_own_recovery({state_.now.step, "memory-recovered",
                       fmt::format("{} ran out of memory after step {}, and is done again with this plan: {}", what,
                                   state_.now.step, lanner::describe(state_.plan))});
  }
}

void Run::leave_out(const ImageFile& image, const Error& error) {
  if (!missing_.leave_out(image, error)) return;
  note_own_recovery(
      {state_.now.step, "image-left-out", fmt::format("going on without an image: {}", error.what()), {image.path}});
}

void Run::skip_step(const std::string& objection) {
  const int64_t number = state_.now.step + 1;
  state_.guard.record_bad(state_.now.step);
  for (const std::string& files : team_.gather(json_text(step_files_, -1))) {
    step_files_.merge(Json::parse(files).get<std::set<std::string>>());
  }
  if (job_.routine.strict) {
    throw Error(Failure::diverged,
                {{.code = "diverged",
                  .message = fmt::format("step {} is bad, and --strict is on: {}", number, objection),
                  .help = divergence_help(recipe_),
                  .examples = places_of(step_files_)}});
  }
  note_recovery({number,
                 "step-skipped",
                 fmt::format("step {} was skipped: {}", number, objection),
                 {step_files_.begin(), step_files_.end()}});
}

bool Run::confirm_weights(bool by_loss) {
  bool finite = true;
  within_memory("checking the weights", [&] { finite = fit_.learner->is_finite(); });
  std::optional<std::string> objection;
  if (!team_.leaders(finite)) objection = "a weight is not finite";
  // No step follows the last update, so nothing else would show that it broke the model. One bad batch is not proof.
  for (int batch = 0; by_loss && !objection && batch < 2; ++batch) {
    const at::NoGradGuard no_gradient;
    const StepResult result = compute_step();
    const auto doubt = state_.guard.objection(result.loss, 0);
    if (!doubt) break;
    if (batch == 1) objection = doubt;
  }
  if (by_loss) loader_.reset();
  if (!objection) return true;
  state_.guard.record_bad(state_.now.step);
  roll_back(*objection);
  return false;
}

void Run::roll_back(const std::string& cause) {
  loader_.reset();
  const int64_t from = state_.now.step;
  // A checkpoint is trusted if a healthy step followed it, and it has not already led here once.
  std::vector<Recovery> damaged;
  auto target = checkpoints_.newest(damaged, std::max<int64_t>(1, state_.guard.first_strike));
  if (target && target->state.now.step == state_.rolled_back_to) {
    if (auto older = checkpoints_.newest(damaged, state_.rolled_back_to)) target = std::move(older);
  }
  for (Recovery& recovery : damaged) note_recovery(std::move(recovery));
  if (!target || job_.routine.strict || state_.rollbacks == most_rollbacks) {
    throw Error(Failure::diverged, {{.code = "diverged",
                                     .message = fmt::format("training diverged at step {}, after {}: {}", from,
                                                            count_of(state_.rollbacks, "rollback"), cause),
                                     .help = divergence_help(recipe_),
                                     .examples = places_of(step_files_)}});
  }
  within_memory("the rollback", [&] { load_tensors(SafetensorsReader(target->file), fit_.learner->state()); });
  team_.wait();  // before the leader changes the checkpoints

  RunState& earlier = target->state;
  adopt_length(earlier, state_.length);
  earlier.rate_scale = std::min(state_.rate_scale / 3, default_rate(recipe_) / recipe_.lr);
  earlier.rollbacks = state_.rollbacks + 1;
  earlier.rolled_back_to = earlier.now.step;
  earlier.guard.strikes = 0;
  earlier.plan = state_.plan;
  earlier.recoveries = std::move(state_.recoveries);
  state_ = std::move(earlier);
  logged_progress_ = state_.progress;
  note_recovery(
      {from, "rolled-back",
       fmt::format("training diverged at step {} ({}): going back to step {}, with the learning rate lowered to {:.3g}",
                   from, cause, state_.now.step, recipe_.lr * state_.rate_scale)});
  save();
  publish();
}

void Run::save_before_leaving() {
  loader_.reset();
  if (!updating_ && state_.guard.strikes == 0 && state_.now.step > saved_.step && fit_.learner->is_finite()) save();
}

}  // namespace lanner
