#include <fmt/format.h>

#include <cmath>

#include "lanner/train/run.h"

namespace lanner {
namespace {

constexpr double least_loss_scale = 1.0 / 64;
constexpr double greatest_loss_scale = 65536;
constexpr int64_t steps_to_double_the_scale = 500;
constexpr int64_t most_steps_in_fp32 = 3;

bool is_finite(const StepResult& result) { return std::isfinite(result.loss) && std::isfinite(result.gradient_norm); }

}  // namespace

StepResult Run::gradients_in(Precision precision, double loss_scale) {
  Learner& learner = *fit_.learner;
  within_memory("a step", [&] {
    // Held here while in use, so that a step that is abandoned takes its half-read loader with it.
    auto loader = std::move(loader_);
    if (!loader)
      loader = training_loader(job_.training().images, recipe_, learner.model(), state_.now.step, state_.plan,
                               is_closing(recipe_, state_.progress));
    Execution execution = state_.plan.execution;
    execution.precision = precision;
    step_files_.clear();
    learner.begin_step(loss_scale);
    const auto accumulate = [&](std::span<const Sample> samples) {
      stop_if_asked(observer_);
      for (const Sample& sample : samples) step_files_.insert(sample.file->path);
      learner.accumulate(samples, execution);
    };
    for_each_micro_batch(*loader, recipe_.batch, state_.plan.micro_batch, accumulate,
                         [&](const Sample& sample) { leave_out(*sample.file, sample.unreadable.value()); });
    loader_ = std::move(loader);
  });
  // Each rank has come this far in its own way, with its own retries. From here on they have the same figures.
  share_recoveries();
  learner.combine(team_, gradient_sum_);
  StepResult result;
  within_memory("a step", [&] { result = learner.end_step(); });
  result.gradient_norm = team_.leaders(result.gradient_norm);
  return result;
}

StepResult Run::compute_step() {
  const Precision precision = state_.plan.execution.precision;
  const bool scaled = precision == Precision::fp16;
  double scale = scaled ? state_.loss_scale : 1;
  StepResult result = gradients_in(precision, scale);
  // A step that overflows is done again, not skipped, so that the precision does not change which updates are made.
  while (scaled && std::isfinite(result.loss) && !is_finite(result) && scale > least_loss_scale) {
    loader_.reset();
    result = gradients_in(precision, scale /= 4);
  }
  if (scaled && is_finite(result)) {
    const bool grows = (state_.now.step + 1) % steps_to_double_the_scale == 0 && at::GradMode::is_enabled();
    state_.loss_scale = std::min(greatest_loss_scale, grows ? 2 * scale : scale);
  }
  if (is_finite(result) || precision == Precision::fp32) return result;

  loader_.reset();
  result = gradients_in(Precision::fp32, 1);
  if (!is_finite(result)) return result;
  const bool for_good =
      team_.leaders(std::ranges::count(state_.recoveries, "step-in-fp32", &Recovery::kind) + 1 >= most_steps_in_fp32);
  if (for_good) state_.plan.execution.precision = Precision::fp32;
  note_recovery({state_.now.step + 1, "step-in-fp32",
                 fmt::format("step {} overflowed in {}, and was done in fp32{}", state_.now.step + 1,
                             name_of(precision), for_good ? ", as the rest will be" : "")});
  return result;
}

}  // namespace lanner
