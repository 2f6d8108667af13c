// What a GPU asks of every family: few waits, a cap, running out of memory, and half precision.

#include "jobs.h"
#include "lanner/ops/trial.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/train/inference.h"
#include "lanner/train/learner.h"
#include "simulated_device.h"

namespace lanner {
namespace {

class OnDevice : public testing::TestWithParam<const char*> {
 protected:
  OnDevice() { job.recipe.model.norm_group = job.recipe.entry->norm_group > 0 ? 2 : 0; }

  std::unique_ptr<Learner> learner_on(const Plan& plan) const {
    auto learner = std::make_unique<Learner>(job.recipe, Device(plan.device), Kernels::tuned);
    load_starting_weights(learner->parameters(), job.recipe.model, {}, 0, {});
    return learner;
  }

  StepResult step_of(Learner& learner, const Plan& plan, double loss_scale = 1) const {
    const auto loader = training_loader(job.training().images, job.recipe, learner.model(), 0, plan);
    learner.begin_step(loss_scale);
    for_each_micro_batch(*loader, job.recipe.batch, plan.micro_batch,
                         [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    return learner.end_step();
  }

  Job job = tiny_job(*find_model(GetParam()), 2);
};

TEST_P(OnDevice, AMicroBatchWaitsAtMostFourTimes) {
  const Plan plan{.device = "sim:0", .micro_batch = 4};
  const auto learner = learner_on(plan);
  simulated::synchronisations = 0;
  learner->update(step_of(*learner, plan), 0, 1);
  EXPECT_LE(simulated::synchronisations, 4);
  for (const Parameter& parameter : learner->parameters().all()) {
    if (parameter.per_class && parameter.mean < 0) parameter.value.detach().zero_();  // so that scores pass
  }
  simulated::synchronisations = 0;
  EXPECT_GT(evaluate_model({learner->model(), job.recipe.model, plan}, *job.validation(), job.recipe.model.classes, {})
                .main()
                .detections,
            40);
  EXPECT_LE(simulated::synchronisations, 4);
}

TEST_P(OnDevice, RunningOutOfMemoryChangesNoUpdate) {
  job.recipe.length = {1};
  const Finished on_host = finish(job);
  job.resources.device = "sim";
  job.resources.micro_batch = 4;
  Observer observer;
  observer.progress = [](const Progress& progress) {
    if (progress.task == "planning" && progress.fraction == 1) simulated::allocations_before_failure = 700;
  };
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_EQ(finished.recoveries("memory-recovered"), 1);
  EXPECT_EQ(finished.outcome.metrics.size(), job.recipe.entry->masks ? 2 : 1);
  EXPECT_LT(relative_error(finished.weights(), on_host.weights()), 1e-4);
}

TEST_P(OnDevice, HalfPrecisionFollowsFp32) {
  job.recipe.batch = 2;
  const auto learner = learner_on({});
  const StepResult plain = step_of(*learner, {.micro_batch = 2});
  for (const auto& [precision, scale] : {std::pair{Precision::fp16, 64.0}, {Precision::bf16, 1.0}}) {
    const Plan plan{.micro_batch = 2, .execution = {.precision = precision}};
    const StepResult half = step_of(*learner, plan, scale);
    EXPECT_NE(half.loss, plain.loss);
    EXPECT_NEAR(half.loss / plain.loss, 1, 0.05) << name_of(precision);
    EXPECT_NEAR(half.gradient_norm / plain.gradient_norm, 1, 0.15) << name_of(precision);
    const auto files = files_of(*job.validation());
    EXPECT_EQ(detect_images({learner->model(), job.recipe.model, plan}, std::span(files).first(1), {}).size(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Small, OnDevice,
                         testing::Values("faster-rcnn-lite", "mask-rcnn-lite", "solov2-lite", "condinst-lite",
                                         "yolov6-n"));

TEST(DeviceBudget, IsACapWhileItLives) {
  const auto allocate = [] { at::empty({1 << 20}, Device("sim:0")); };
  {
    const Budget budget(Device("sim:0"), 1 << 20);
    EXPECT_FALSE(has_memory_for(allocate));
  }
  EXPECT_TRUE(has_memory_for(allocate));
}

TEST(Trial, PassesSoundPrecisionsAndNoticesAFaultyOne) {
  for (const char* device : {"cpu", "sim:0"}) {
    for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
      EXPECT_EQ(try_device(Device(device), precision).precision, name_of(precision));
    }
  }
  simulated::half_is_faulty = true;
  EXPECT_EQ(try_device(Device("sim:0"), Precision::fp16).precision, "fp32");
  Job job = tiny_job(*find_model("faster-rcnn-lite"), 1);
  job.resources = {.device = "sim", .precision = Precision::fp16};
  EXPECT_EQ(finish(job).error_code(), "precision-faulty");
  simulated::half_is_faulty = false;
  EXPECT_EQ((std::array{precision_for(61), precision_for(75), precision_for(86)}),
            (std::array{Precision::fp32, Precision::fp16, Precision::bf16}));
}

}  // namespace
}  // namespace lanner
