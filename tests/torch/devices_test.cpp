// What a GPU asks of every family: few waits, a cap, running out of memory, and half precision.

#include <future>

#include "jobs.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/evaluation.h"
#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"
#include "lanner/ops/trial.h"
#include "lanner/runtime/budget.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"
#include "lanner/train/learner.h"
#include "simulated_device.h"

namespace lanner {
namespace {

class OnDevice : public testing::TestWithParam<const char*> {
 protected:
  OnDevice() { job.recipe.model.norm_group = job.recipe.spec->recipe.norm_group > 0 ? 2 : 0; }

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

  Job job = tiny_job(*find_spec(GetParam()), 2);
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
    if (progress.task == "planning" && progress.fraction == 1) simulated::allocations_before_failure = 200;
  };
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_EQ(finished.recoveries("memory-recovered"), 1);
  EXPECT_LT(finished.outcome.state.plan.micro_batch, 4);  // so it was the step that ran out
  EXPECT_EQ(finished.outcome.metrics.size(), has_masks(job.recipe.spec->task) ? 2 : 1);
  EXPECT_LT(update_error(job, finished, on_host), 0.02);
}

TEST_P(OnDevice, HalfPrecisionFollowsFp32) {
  job.recipe.batch = 2;
  const auto learner = learner_on({});
  const Parameters& store = learner->parameters();
  const auto gradient = [&](double scale) {
    return store.gradients().narrow(0, 0, store.end_of(Role::undecayed)) / scale;
  };
  const auto files = files_of(*job.validation());
  const auto detected_in = [&](Precision precision) {
    const Plan plan{.execution = {.precision = precision}};
    return detect_images(
               {.model = learner->model(), .description = job.recipe.model, .plan = plan, .task = Task::boxes},
               std::span(files).first(1), {})
        .at(0);
  };

  const StepResult plain = step_of(*learner, {.micro_batch = 2});
  const Tensor plain_gradient = gradient(1);
  // A BatchNorm over two images magnifies rounding, and so does a ranking of proposals.
  const bool has_queries = job.recipe.spec->most_objects > 0;
  const double leeway = job.recipe.model.norm_group > 0 ? 3 : has_queries ? 2 : 1;
  for (const auto& [precision, scale, tolerance] :
       {std::tuple{Precision::fp16, has_queries ? 0.25 : 64.0, 0.05}, {Precision::bf16, 1.0, 0.15}}) {
    const StepResult half = step_of(*learner, {.micro_batch = 2, .execution = {.precision = precision}}, scale);
    EXPECT_NE(half.loss, plain.loss);
    EXPECT_NEAR(half.loss / plain.loss, 1, 0.05) << name_of(precision);
    EXPECT_NEAR(half.gradient_norm / plain.gradient_norm, 1, 0.15) << name_of(precision);
    EXPECT_LT(relative_error(gradient(scale), plain_gradient), tolerance * leeway) << name_of(precision);
  }

  for (const Parameter& parameter : store.all()) {
    if (parameter.per_class && parameter.mean < 0) parameter.value.detach().zero_();  // so that scores pass
  }
  const std::vector<Instance> wanted = detected_in(Precision::fp32);
  ASSERT_GE(wanted.size(), 5);
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    const std::vector<Instance> found = detected_in(precision);
    const auto is_found = [&](const Instance& one) {
      return std::ranges::any_of(found, [&](const Instance& other) {
        return other.class_index == one.class_index && greatest_gap(other.box, one.box) < 2 &&
               std::abs(other.score - one.score) < 0.02;
      });
    };
    // Among an untrained model's many equal scores, rounding decides some suppressions.
    EXPECT_GE(std::ranges::count_if(wanted, is_found), std::ssize(wanted) / 2) << name_of(precision);
  }
}

INSTANTIATE_TEST_SUITE_P(Small, OnDevice,
                         testing::Values("faster-rcnn-lite", "mask-rcnn-lite", "solov2-lite", "condinst-lite",
                                         "yolov6-n", "quick-seg", "rf-detr-seg-nano"));

TEST(DeviceBudget, IsACapWhileItLives) {
  const auto allocate = [] { at::empty({1 << 20}, Device("sim:0")); };
  {
    const Budget budget(Device("sim:0"), 1 << 20);
    EXPECT_FALSE(has_memory_for(allocate));
  }
  EXPECT_TRUE(has_memory_for(allocate));
}

TEST(HostPool, TakesNothingFromTheHostProgramsOtherThreads) {
  const auto fits = [] { return has_memory_for([] { at::empty({64 << 20}, at::kByte); }); };
  host_pool().set_cap(host_pool().usage().used_bytes + (16 << 20));
  EXPECT_FALSE(fits());
  EXPECT_TRUE(std::async(std::launch::async, fits).get());
  outside_the_pool([&] { EXPECT_TRUE(fits()); });
  std::atomic<int> team_threads_that_fit = 0;
  kernels::run_tasks(64, 0, [&](int64_t, float*) { team_threads_that_fit += fits() ? 1 : 0; });
  EXPECT_EQ(team_threads_that_fit, 0);
  host_pool().set_cap(Pool::no_cap);
}

TEST(Trial, PassesSoundPrecisionsAndNoticesAFaultyOne) {
  for (const char* device : {"cpu", "sim:0"}) {
    for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
      EXPECT_EQ(try_device(Device(device), precision).precision, name_of(precision));
    }
  }
  simulated::half_is_faulty = true;
  EXPECT_EQ(try_device(Device("sim:0"), Precision::fp16).precision, "fp32");
  Job job = tiny_job(*find_spec("faster-rcnn-lite"), 1);
  job.resources = {.device = "sim", .precision = Precision::fp16};
  EXPECT_EQ(finish(job).error_code(), "precision-faulty");
  simulated::half_is_faulty = false;
  EXPECT_EQ((std::array{precision_for(61), precision_for(75), precision_for(86)}),
            (std::array{Precision::fp32, Precision::fp16, Precision::bf16}));
}

}  // namespace
}  // namespace lanner
