#include "lanner/train/trainer.h"

namespace lanner {

Trainer::Trainer(const Job& job, const Observer& observer, const PlannedLearner& fit, RunFiles files, Stopwatch clock,
                 RunState state)
    : run{job,         observer,     *job.resources.team, std::move(files),   clock, *fit.learner, *fit.samples,
          *fit.budget, fit.forecast, std::move(state),    fit.evaluator_bytes},
      recoveries(run, fit.reserve_bytes, [this] { stepper.drop_loader(); }) {
  run.state.plan = fit.plan;
  run.samples.open(job, run.learner.model(), fit.plan);
}

Trainer::Step Trainer::step() {
  const Recipe& recipe = run.job.recipe;
  RunState& state = run.state;
  const StepResult result = stepper.compute();
  const double rate =
      run.team.broadcast(recipe.lr * state.rate_scale * rate_factor(recipe, state.origin, run.now(), state.progress));
  const auto objection = state.guard.objection(result.loss, result.gradient_norm);
  if (objection) {
    divergence.skip_step(*objection);
  } else if (result.images > 0) {
    stepper.update(result, rate);
    state.guard.record_healthy(result.loss, result.objects);
  }
  return {result, rate, objection};
}

}  // namespace lanner
