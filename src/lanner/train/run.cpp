#include "lanner/train/run.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/base/units.h"

namespace lanner {

Run::Run(const Job& job, const Invocation& invocation, const Observer& observer, const PlannedLearner& fit,
         const RunState& state)
    : invocation_(invocation),
      trainer_(job, observer, fit, invocation.files, Stopwatch(state.now.seconds + invocation.clock.seconds()), state),
      closing_seconds_(invocation.closing_seconds()) {
  begin_schedule(run_.state, job.recipe.length);
  epoch_.number = static_cast<int64_t>(run_.epochs());
}

void Run::train(std::vector<Recovery> earlier) {
  for (Recovery& recovery : earlier) trainer_.recoveries.note(std::move(recovery));
  validator_.make_up_for_lost_weights();
  checkpointer_.save_and_read_back();
  publish();
  validator_.expect_more(run_.samples.prepare(run_, trainer_.recoveries, ending_seconds()));
  while (true) {
    const auto [done, evaluating, checkpointing] =
        run_.team.broadcast(std::array{is_done(), validator_.is_due(ending_seconds()), checkpointer_.is_due()});
    // While steps are being skipped the weights are in doubt, and only the end forces a verdict on them.
    if (done || ((evaluating || checkpointing) && run_.state.guard.strikes == 0)) {
      if (const auto objection = trainer_.divergence.objection_to_weights(done)) {
        roll_back(*objection);
        continue;
      }
      checkpointer_.save();
      if (evaluating) evaluate();
    }
    if (done) break;
    if (!run_.team.broadcast(is_done())) step();
    if (run_.clock.seconds() > published_seconds_ + 30) publish();
  }
  if (run_.team.leads()) finish();
  warn_of_excess();
}

void Run::step() {
  const Recipe& recipe = run_.job.recipe;
  RunState& state = run_.state;
  const Stopwatch watch;
  run_.judged.reset();
  const auto [result, rate, objection] = trainer_.step();
  if (objection && state.guard.has_diverged()) return roll_back(*objection);
  const bool had_ended = mosaic_has_ended(recipe, state.progress);
  advance(watch.seconds());
  if (mosaic_has_ended(recipe, state.progress) != had_ended) trainer_.stepper.drop_loader();
  if (objection) return;
  tell_events(result, rate);
  report(result, rate);
}

/// What must still fit after the last step: a forward pass, two checkpoints, an evaluation, the best weights, and
/// reading those back.
double Run::ending_seconds() const {
  return run_.forecast.step_seconds / 2 + 5 * checkpointer_.seconds() + 1.6 * validator_.seconds() + closing_seconds_ +
         0.005 * run_.job.recipe.length.seconds + 0.9;
}

void Run::advance(double seconds) {
  constexpr size_t timed_steps = 501;
  ++run_.state.now.step;
  run_.state.step_seconds.push_back(seconds);
  if (run_.state.step_seconds.size() > timed_steps) run_.state.step_seconds.erase(run_.state.step_seconds.begin());
  if (run_.job.recipe.length.steps > 0) {
    run_.state.progress = static_cast<double>(run_.state.now.step - run_.state.origin.step) /
                          static_cast<double>(run_.job.recipe.length.steps - run_.state.origin.step);
    return;
  }
  // The rest of the schedule is spread over the time that is left, so pauses never make the rate jump.
  const double left = run_.job.recipe.length.seconds - ending_seconds() - run_.clock.seconds();
  run_.state.progress =
      run_.team.broadcast(left < seconds ? 1 : std::lerp(run_.state.progress, 1.0, seconds / (seconds + left)));
}

void Run::report(const StepResult& result, double rate) {
  constexpr double rows = 200;
  if (std::floor(run_.state.progress * rows) > std::floor(logged_progress_ * rows)) {
    logged_progress_ = run_.state.progress;
    LogRow& row = run_.log_row();
    row.insert({{"lr", rate}, {"loss", result.loss}});
    for (const auto& [name, value] : result.terms) row["loss_" + name] = value;
  }
  std::string detail = fmt::format("step {}", run_.state.now.step);
  double left = run_.job.recipe.length.seconds - run_.clock.seconds();
  if (run_.job.recipe.length.steps > 0) {
    detail += fmt::format("/{}", run_.job.recipe.length.steps);
    left = median_step_seconds(run_.state) * static_cast<double>(run_.job.recipe.length.steps - run_.state.now.step) +
           validator_.seconds();
  }
  detail += fmt::format("  loss {:.3f}", run_.state.guard.recent_loss);
  if (validator_.best()) detail += fmt::format("  AP {:.3f}", validator_.best()->ap);
  run_.observer.progress({"training", run_.state.progress, detail, std::max(0.0, left)});
}

void Run::tell_events(const StepResult& result, double rate) {
  const int64_t step = run_.state.now.step;
  run_.observer.event(StepEvent{step, run_.epochs(), run_.clock.seconds(), rate, result.loss, result.terms});
  ++epoch_.steps;
  epoch_.loss_sum += result.loss;
  if (const auto complete = static_cast<int64_t>(run_.epochs()); complete > epoch_.number) {
    run_.observer.event(EpochEvent{step, complete, epoch_.loss_sum / static_cast<double>(epoch_.steps)});
    epoch_ = {complete};
  }
}

void Run::evaluate() {
  trainer_.stepper.drop_loader();  // evaluation's own loader takes its memory
  if (validator_.evaluate()) publish();
}

void Run::roll_back(const std::string& cause) {
  run_.judged.reset();
  trainer_.divergence.roll_back(cause);
  logged_progress_ = run_.state.progress;
  epoch_ = {static_cast<int64_t>(run_.epochs())};
  checkpointer_.save();
  publish();
}

void Run::save_before_leaving() {
  trainer_.stepper.drop_loader();
  const bool is_preparing = run_.state.now.step == 0;  // its time counts
  if (!trainer_.stepper.is_mid_update() && run_.state.guard.strikes == 0 &&
      (checkpointer_.has_unsaved_steps() || is_preparing) && run_.learner.is_finite())
    checkpointer_.save();
}

void Run::finish() {
  trainer_.stepper.drop_loader();
  if (run_.state.progress < 1) run_.observer.log("stopping early: AP has not improved within --patience");
  // With no evaluation, the best weights are the last, unless it has already judged just these.
  if (run_.job.validation() == nullptr && run_.state.evaluated.step != run_.state.now.step) validator_.forget_best();
  const auto& best = validator_.best();
  const bool judged_by_ap = best && run_.job.validation() != nullptr;
  judge_run(run_.job, run_.state, judged_by_ap ? std::optional(best->ap50) : std::nullopt, run_.observer);
  if (run_.job.validation() != nullptr) checkpointer_.save();
  if (!best) checkpointer_.save_weights_to(run_.files.best());
  for (const fs::path& file : {run_.files.best(), run_.files.last()}) SafetensorsReader(file).verify();
  checkpointer_.keep_only_the_last();
  if (run_.job.recipe.length.seconds > 0 && run_.clock.seconds() > run_.job.recipe.length.seconds + 1) {
    run_.observer.diagnostic(
        {.code = "over-time",
         .severity = Severity::warning,
         .message = fmt::format("the run took {}, which is more than --time", format_seconds(run_.clock.seconds())),
         .help = "this machine was slower than in the rehearsal, or the run was resumed with no time left"});
  }
}

void Run::warn_of_excess() {
  if (const auto excess = run_.budget.excess()) run_.warn_once(*excess);
}

void Run::publish() {
  warn_of_excess();
  if (!run_.team.leads()) return;
  RunOutcome outcome{.started = true, .forecast = run_.forecast};
  describe(outcome);
  invocation_.on_change(outcome, trainer_.stepper.loader_is_idle());
  published_seconds_ = run_.clock.seconds();
}

void Run::describe(RunOutcome& outcome) {
  outcome.state = run_.state;
  outcome.state.now = run_.now();
  outcome.peak_bytes = run_.budget.peak_bytes();
  if (const auto& best = validator_.best()) {
    outcome.metrics = best->metrics;
    outcome.details = best->details;
    outcome.evaluation = best->evaluation;
  }
}

}  // namespace lanner
