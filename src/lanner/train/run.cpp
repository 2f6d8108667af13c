#include "lanner/train/run.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/metrics/summary.h"
#include "lanner/train/inference.h"
#include "lanner/train/verdict.h"

namespace lanner {

Run::Run(const Job& job, const Sitting& sitting, const Observer& observer, Fit fit, RunState state)
    : job_(job),
      recipe_(job.recipe),
      observer_(observer),
      team_(*job.resources.team),
      gradient_sum_(team_, Device(fit.plan.device), Device(fit.plan.device).is_cuda()),
      files_(sitting.files),
      sitting_(sitting),
      clock_(state.now.seconds + sitting.clock.seconds()),
      fit_(std::move(fit)),
      state_(std::move(state)),
      checkpoints_(files_.folder),
      best_(files_.best()),
      missing_(*job.dataset),
      evaluation_seconds_(fit_.forecast.evaluation_seconds) {
  state_.plan = fit_.plan;
  adopt_length(state_, recipe_.length);
}

void Run::train() {
  save();
  std::vector<Recovery> damaged;
  if (team_.leads() && (!checkpoints_.newest(damaged) || !damaged.empty())) {
    fail(Failure::machine, "cannot-write",
         fmt::format("a checkpoint written to {} does not read back", files_.folder.string()),
         "choose a folder on another drive", {.file = files_.folder});
  }
  publish();
  while (true) {
    const auto [done, evaluating, checkpointing] = team_.leaders(
        std::array{is_done(), evaluation_is_due(), job_.routine.checkpoint_every.has_passed(saved_, now())});
    const bool saving = done || evaluating || checkpointing;
    // While steps are being skipped the weights are in doubt, and only the end forces a verdict on them.
    if (saving && (done || state_.guard.strikes == 0)) {
      if (!confirm_weights(done)) continue;
      save();
      if (evaluating) evaluate();
    }
    if (done) break;
    if (!team_.leaders(is_done())) step();
    if (clock_.seconds() > published_seconds_ + 30) publish();
  }
  if (team_.leads()) finish();
}

bool Run::is_done() const {
  if (state_.progress >= 1) return true;
  const auto& best = best_.record();
  return best && state_.evaluated.step > state_.origin.step &&
         job_.routine.patience.has_passed(best->at, state_.evaluated);
}

bool Run::evaluation_is_due() const {
  const Split* validation = job_.validation();
  const int64_t steps = state_.now.step - state_.evaluated.step;
  if (validation == nullptr || steps == 0) return false;
  if (state_.progress >= 1) return true;
  // Under a time limit, the last evaluation must not be crowded out by one just before it.
  if (recipe_.length.seconds > 0 && clock_.seconds() + 3 * closing_seconds() > recipe_.length.seconds) return false;
  if (job_.routine.eval_every) return job_.routine.eval_every->has_passed(state_.evaluated, now());
  if (job_.routine.patience.has_passed(state_.evaluated, now())) return true;
  return steps >= 100 && steps * recipe_.batch >= 8 * std::ssize(validation->images) &&
         state_.progress - state_.evaluated_progress >= 0.05;
}

/// What must still fit after the last step: a forward pass, two checkpoints, an evaluation and the best weights.
double Run::closing_seconds() const {
  return fit_.forecast.step_seconds / 2 + 3.5 * save_seconds_ + 1.2 * evaluation_seconds_ +
         0.005 * recipe_.length.seconds + 0.5;
}

void Run::step() {
  const Stopwatch watch;
  const StepResult result = compute_step();
  const double rate =
      team_.leaders(recipe_.lr * state_.rate_scale * rate_factor(recipe_, state_.origin, now(), state_.progress));
  const auto objection = state_.guard.objection(result.loss, result.gradient_norm);
  if (objection) {
    skip_step(*objection);
    if (state_.guard.has_diverged()) return roll_back(*objection);
  } else if (result.images > 0) {
    updating_ = true;
    within_memory("the update", [&] { fit_.learner->update(result, rate, state_.updates + 1); });
    updating_ = false;
    ++state_.updates;
    state_.guard.record_healthy(result.loss);
  }
  const bool was_closing = is_closing(recipe_, state_.progress);
  advance(watch.seconds());
  if (is_closing(recipe_, state_.progress) != was_closing) loader_.reset();
  if (!objection) report(result, rate);
}

void Run::advance(double seconds) {
  constexpr size_t timed_steps = 501;
  ++state_.now.step;
  state_.step_seconds.push_back(seconds);
  if (state_.step_seconds.size() > timed_steps) state_.step_seconds.erase(state_.step_seconds.begin());
  if (recipe_.length.steps > 0) {
    state_.progress = static_cast<double>(state_.now.step - state_.origin.step) /
                      static_cast<double>(recipe_.length.steps - state_.origin.step);
    return;
  }
  // The rest of the schedule is spread over the time that is left, so pauses never make the rate jump.
  const double left = recipe_.length.seconds - closing_seconds() - clock_.seconds();
  state_.progress = team_.leaders(left < seconds ? 1 : std::lerp(state_.progress, 1.0, seconds / (seconds + left)));
}

LogRow& Run::log_row() {
  const auto step = static_cast<double>(state_.now.step);
  if (state_.log.empty() || state_.log.back().at("step") != step) {
    state_.log.push_back({{"step", step},
                          {"epoch", step * recipe_.batch / static_cast<double>(job_.training().images.size())},
                          {"seconds", clock_.seconds()},
                          {"memory_bytes", static_cast<double>(resident_bytes())}});
    if (state_.plan.device != "cpu") state_.log.back()["device_bytes"] = static_cast<double>(fit_.budget->peak_bytes());
  }
  return state_.log.back();
}

void Run::report(const StepResult& result, double rate) {
  constexpr double rows = 200;
  if (std::floor(state_.progress * rows) > std::floor(logged_progress_ * rows)) {
    logged_progress_ = state_.progress;
    LogRow& row = log_row();
    row.insert({{"lr", rate}, {"loss", result.loss}});
    for (const auto& [name, value] : result.terms) row["loss_" + name] = value;
  }
  std::string detail = fmt::format("step {}", state_.now.step);
  double left = recipe_.length.seconds - clock_.seconds();
  if (recipe_.length.steps > 0) {
    detail += fmt::format("/{}", recipe_.length.steps);
    left =
        median_step_seconds(state_) * static_cast<double>(recipe_.length.steps - state_.now.step) + evaluation_seconds_;
  }
  detail += fmt::format("  loss {:.3f}", state_.guard.recent_loss);
  if (best_.record()) detail += fmt::format("  AP {:.3f}", best_.record()->ap);
  observer_.progress({"training", state_.progress, detail, std::max(0.0, left)});
}

std::optional<Evaluation> Run::evaluation_by_all() {
  std::string own;
  try {
    within_memory("evaluation", [&] {
      const Inference inference{fit_.learner->result(), recipe_.model, state_.plan,
                                [&](const ImageFile& image, const Error& error) { leave_out(image, error); }};
      own = evaluate_share(inference, *job_.validation(), recipe_.model.classes, observer_);
    });
  } catch (const Error& error) {
    if (error.failure() != Failure::machine) throw;
    note_own_recovery({state_.now.step, "evaluation-skipped", error.what()});
  }
  share_recoveries();
  const std::vector<std::string> shares = team_.gather(own);
  if (!team_.leads() || std::ranges::any_of(shares, &std::string::empty)) return std::nullopt;
  return evaluate_shares(shares, *job_.validation(), recipe_.model.classes, recipe_.model.size);
}

void Run::evaluate() {
  const Stopwatch watch;
  loader_.reset();  // evaluation's own loader takes its memory
  const std::optional<Evaluation> evaluation = evaluation_by_all();
  evaluation_seconds_ = watch.seconds();
  if (evaluation) {
    within_memory("saving",
                  [&] { best_.offer(fit_.learner->result().parameters(), recipe_.model, *evaluation, now()); });
    std::string line = fmt::format("step {}: val", state_.now.step);
    for (const auto& [kind, metrics] : evaluation->kinds()) {
      const bool of_masks = kind == "segm";
      for (size_t i = 0; i < 3; ++i) {
        if (const Metric value = metrics->values[i])
          log_row()[fmt::format("{}{}", of_masks ? "mask_" : "", Metrics::names[i])] = *value;
      }
      line += fmt::format("{} AP {:.3f}, AP50 {:.3f}", of_masks ? "; mask" : "", metrics->ap().value_or(0),
                          metrics->ap50().value_or(0));
    }
    write_file(files_.metrics(), log_csv(state_.log));
    observer_.log(line);
    publish();
    if (state_.progress >= 1) std::ranges::for_each(metrics_warnings(evaluation->main()), observer_.diagnostic);
  }
  state_.evaluated = now();
  state_.evaluated_progress = state_.progress;
}

void Run::save() {
  if (!team_.leads()) return;
  const Stopwatch watch;
  within_memory("saving", [&] {
    state_.now = now();
    checkpoints_.save(fit_.learner->state(), recipe_.model, state_);
    if (state_.updates > 0)
      save_weights(files_.last(), stored_tensors(fit_.learner->result().parameters()), recipe_.model);
  });
  write_file(files_.metrics(), log_csv(state_.log));
  saved_ = now();
  save_seconds_ = watch.seconds();
}

void Run::finish() {
  loader_.reset();
  if (state_.progress < 1) observer_.log("stopping early: AP has not improved within --patience");
  const auto& best = best_.record();
  const bool judged_by_ap = best && job_.validation() != nullptr;
  judge_run(job_, state_, judged_by_ap ? std::optional(best->ap50) : std::nullopt, observer_);
  if (job_.validation() != nullptr) save();
  if (!best)
    within_memory("saving", [&] {
      save_weights(files_.best(), stored_tensors(fit_.learner->result().parameters()), recipe_.model);
    });
  for (const fs::path& file : {files_.best(), files_.last()}) SafetensorsReader(file).verify();
  checkpoints_.prune(2, false);
  if (recipe_.length.seconds > 0 && clock_.seconds() > recipe_.length.seconds + 1) {
    observer_.diagnostic(
        {.code = "over-time",
         .severity = Severity::warning,
         .message = fmt::format("the run took {}, which is more than --time", format_seconds(clock_.seconds())),
         .help = "a run takes at least its check, its plan, one step and one evaluation"});
  }
}

void Run::publish() {
  if (!team_.leads()) return;
  RunOutcome outcome{.started = true, .forecast = fit_.forecast};
  describe(outcome);
  sitting_.on_change(outcome, loader_ == nullptr);
  published_seconds_ = clock_.seconds();
}

void Run::describe(RunOutcome& outcome) {
  outcome.state = state_;
  outcome.state.now = now();
  outcome.peak_bytes = fit_.budget->peak_bytes();
  if (const auto& best = best_.record()) {
    outcome.metrics = best->metrics;
    outcome.details = best->details;
    outcome.evaluation = best->evaluation;
  }
}

}  // namespace lanner
