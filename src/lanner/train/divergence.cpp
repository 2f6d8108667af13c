#include "lanner/train/divergence.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/train/checkpoints.h"

namespace lanner {

namespace {

constexpr int most_rollbacks = 4;

std::string divergence_help(const Recipe& recipe) {
  const double usual = default_rate(recipe);
  if (recipe.lr <= usual)
    return fmt::format("look at the images that are named, or train into a new folder with --lr {:.2g}",
                       recipe.lr / 10);
  return fmt::format("--lr {:g} is {:.3g} times the default of {:g}: leave it out, and train into a new folder",
                     recipe.lr, recipe.lr / usual, usual);
}

}  // namespace

void DivergenceHandler::skip_step(const std::string& objection) {
  const int64_t number = run_.state.now.step + 1;
  run_.state.guard.record_bad(run_.state.now.step);
  bad_files_.clear();
  for (const std::string& files : run_.team.gather(json_text(stepper_.files(), -1))) {
    bad_files_.merge(Json::parse(files).get<std::set<std::string>>());
  }
  if (run_.job.controls.strict) {
    throw Error(Failure::diverged,
                {{.code = "diverged",
                  .message = fmt::format("step {} is bad, and --strict is on: {}", number, objection),
                  .help = divergence_help(run_.job.recipe),
                  .examples = places_of(bad_files_)}});
  }
  recoveries_.note({number,
                    "step-skipped",
                    fmt::format("step {} was skipped: {}", number, objection),
                    {bad_files_.begin(), bad_files_.end()}});
}

std::optional<std::string> DivergenceHandler::objection_to_weights(bool by_loss) {
  bool finite = true;
  recoveries_.within_memory("checking the weights", [&] { finite = run_.learner.is_finite(); });
  std::optional<std::string> objection;
  if (!run_.team.broadcast(finite)) objection = "a weight is not finite";
  // No step follows the last update, so nothing else would show that it broke the model. One bad batch is not proof.
  for (int batch = 0; by_loss && !objection && batch < 2; ++batch) {
    const at::NoGradGuard no_gradient;
    const StepResult result = stepper_.compute();
    const auto doubt = run_.state.guard.objection(result.loss, 0);
    if (!doubt) break;
    if (batch == 1) objection = doubt;
  }
  if (by_loss) stepper_.drop_loader();
  if (!objection) return std::nullopt;
  run_.state.guard.record_bad(run_.state.now.step);
  bad_files_ = stepper_.files();
  return objection;
}

void DivergenceHandler::roll_back(const std::string& cause) {
  stepper_.drop_loader();
  const int64_t from = run_.state.now.step;
  const Checkpoints checkpoints(run_.files.folder);
  // A checkpoint is trusted if a healthy step followed it, and it has not already led here once.
  std::vector<Recovery> damaged;
  auto target = checkpoints.newest(damaged, std::max<int64_t>(1, run_.state.guard.first_strike));
  if (target && target->state.now.step == run_.state.rolled_back_to) {
    if (auto older = checkpoints.newest(damaged, run_.state.rolled_back_to)) target = std::move(older);
  }
  for (Recovery& recovery : damaged) recoveries_.note(std::move(recovery));
  if (!target || run_.job.controls.strict || run_.state.rollbacks == most_rollbacks) {
    throw Error(Failure::diverged, {{.code = "diverged",
                                     .message = fmt::format("training diverged at step {}, after {}: {}", from,
                                                            count_of(run_.state.rollbacks, "rollback"), cause),
                                     .help = divergence_help(run_.job.recipe),
                                     .examples = places_of(bad_files_)}});
  }
  recoveries_.within_memory("the rollback",
                            [&] { load_tensors(SafetensorsReader(target->file), run_.learner.state()); });
  run_.team.wait();  // before the leader changes the checkpoints

  RunState& earlier = target->state;
  begin_schedule(earlier, run_.state.length);
  earlier.rate_scale = std::min(run_.state.rate_scale / 3, default_rate(run_.job.recipe) / run_.job.recipe.lr);
  earlier.rollbacks = run_.state.rollbacks + 1;
  earlier.rolled_back_to = earlier.now.step;
  earlier.guard.strikes = 0;
  earlier.views = run_.state.views;
  earlier.overflows = run_.state.overflows;
  earlier.plan = run_.state.plan;
  earlier.recoveries = std::move(run_.state.recoveries);
  run_.state = std::move(earlier);

  recoveries_.note(
      {from, "rolled-back",
       fmt::format("training diverged at step {} ({}): going back to step {}, with the learning rate lowered to {:.3g}",
                   from, cause, run_.state.now.step, run_.job.recipe.lr * run_.state.rate_scale)});
}

void judge_run(const Job& job, const RunState& state, std::optional<double> ap50, const Observer& observer) {
  if (ap50 ? *ap50 >= 0.01 : state.updates > 0 && state.guard.recent_loss < 0.9 * state.guard.first_loss) return;
  const Recipe& recipe = job.recipe;
  const std::string evidence =
      ap50 ? fmt::format("its best AP50 is {:.3f}", *ap50)
           : fmt::format("its loss went from {:.3g} to {:.3g}", state.guard.first_loss, state.guard.recent_loss);
  const double times_default = recipe.lr * state.rate_scale / default_rate(recipe);
  if (state.rollbacks > 0 || times_default > 30 || state.updates == 0) {
    const std::string cause = state.rollbacks > 0  ? "diverged, and learned nothing after it was rolled back"
                              : state.updates == 0 ? "had no step that could be applied"
                                                   : "learned nothing at so high a learning rate";
    fail(Failure::diverged, "diverged", fmt::format("the run {}: {}", cause, evidence), divergence_help(recipe));
  }

  std::vector<std::string> reasons;
  if (state.updates < 200)
    reasons.push_back(fmt::format("it had only {}, and a detector needs hundreds", count_of(state.updates, "step")));
  if (recipe.weights == "none" && !recipe.spec->weights.empty())
    reasons.push_back(fmt::format("it started from scratch, which takes far longer than from --weights {}",
                                  recipe.spec->weights.back().name));
  if (times_default > 3 || times_default < 0.1)
    reasons.push_back(fmt::format("its learning rate is {:.2g} times the default", times_default));
  if (reasons.empty())
    reasons.emplace_back(
        "the labels may be misplaced, or the objects too small for --size: look at `lanner check DATA --preview DIR`");
  observer.diagnostic({.code = "learned-nothing",
                       .severity = Severity::warning,
                       .message = "the model has learned nothing yet: " + evidence,
                       .help = fmt::format("{}", fmt::join(reasons, "; "))});
}

}  // namespace lanner
