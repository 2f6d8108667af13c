#include "lanner/train/step.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/train/loader.h"

namespace lanner {
namespace {

constexpr double least_loss_scale = 1.0 / 64;
constexpr double greatest_loss_scale = 65536;
constexpr int64_t steps_to_double_the_scale = 500;
constexpr int64_t most_steps_in_fp32 = 3;

bool is_finite(const StepResult& result) { return std::isfinite(result.loss) && std::isfinite(result.gradient_norm); }

}  // namespace

bool has_given_up_on(Precision precision, const RunState& state) {
  return state.overflows.at(static_cast<size_t>(precision)) >= most_steps_in_fp32;
}

Stepper::Stepper(RunContext& run, Recoveries& recoveries)
    : run_(run),
      recoveries_(recoveries),
      gradient_sum_(run.team, run.learner.parameters().device(), run.learner.parameters().device().is_cuda()) {}

StepResult Stepper::gradients_in(Precision precision, double loss_scale) {
  Learner& learner = run_.learner;
  const auto shrink = [&] {
    const auto smaller = smaller_plan(run_.state.plan);
    if (smaller) run_.state.plan = *smaller;
    return smaller;
  };
  const auto add_up_gradients = [&] {
    // Held here while in use, so that a step that is abandoned takes its half-read loader with it.
    auto loader = std::move(loader_);
    if (!loader)
      loader = training_loader(run_.samples, learner.model(), run_.state.now.step, run_.state.plan,
                               mosaic_has_ended(run_.job.recipe, run_.state.progress));
    Execution execution = run_.state.plan.execution;
    if (precision == Precision::fp32) execution.precision = precision;
    files_.clear();
    learner.begin_step(loss_scale);
    const auto accumulate = [&](std::span<const Sample> samples) {
      stop_if_asked(run_.observer);
      for (const Sample& sample : samples) files_.insert(sample.file->path);
      learner.accumulate(samples, execution);
    };
    for_each_micro_batch(*loader, run_.job.recipe.batch, run_.state.plan.micro_batch, accumulate,
                         [&](const Sample& sample) { recoveries_.leave_out(*sample.file, sample.unreadable.value()); });
    loader_ = std::move(loader);
  };
  recoveries_.within_memory("a step", add_up_gradients, shrink);
  // Each rank has come this far in its own way, with its own retries. From here on they have the same figures.
  recoveries_.share();
  learner.combine(run_.team, gradient_sum_);
  StepResult result;
  recoveries_.within_memory("a step", [&] { result = learner.end_step(); }, shrink);
  result.gradient_norm = run_.team.broadcast(result.gradient_norm);
  return result;
}

StepResult Stepper::compute() {
  const Precision precision = run_.state.plan.execution.precision;
  const bool scaled = precision == Precision::fp16;
  double scale = scaled ? run_.state.loss_scale : 1;
  StepResult result = gradients_in(precision, scale);
  // A step that overflows is done again, not skipped, so that the precision does not change which updates are made.
  while (scaled && std::isfinite(result.loss) && !is_finite(result) && scale > least_loss_scale) {
    loader_.reset();
    result = gradients_in(precision, scale /= 4);
  }
  if (scaled && is_finite(result)) {
    const bool grows = (run_.state.now.step + 1) % steps_to_double_the_scale == 0 && at::GradMode::is_enabled();
    run_.state.loss_scale = std::min(greatest_loss_scale, grows ? 2 * scale : scale);
  }
  if (is_finite(result) || precision == Precision::fp32) return result;

  loader_.reset();
  result = gradients_in(Precision::fp32, 1);
  if (!is_finite(result)) return result;
  ++run_.state.overflows.at(static_cast<size_t>(precision));
  const bool for_good = run_.team.broadcast(has_given_up_on(precision, run_.state));
  if (for_good) run_.state.plan.execution.precision = Precision::fp32;
  recoveries_.note({run_.state.now.step + 1, "step-in-fp32",
                    fmt::format("step {} overflowed in {}, and was done in fp32{}", run_.state.now.step + 1,
                                name_of(precision), for_good ? ", as the rest will be" : "")});
  return result;
}

void Stepper::update(const StepResult& result, double rate) {
  updating_ = true;
  recoveries_.within_memory("the update", [&] { run_.learner.update(result, rate, run_.state.updates + 1); });
  updating_ = false;
  ++run_.state.updates;
}

}  // namespace lanner
