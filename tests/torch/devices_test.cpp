// What a GPU asks of every family: few waits, a cap, running out of memory, and half precision.

#include <ATen/Context.h>
#include <fmt/ranges.h>

#include <set>

#include "device_operators.h"
#include "jobs.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/fallbacks.h"
#include "lanner/inference/hardware.h"
#include "lanner/ops/trial.h"
#include "lanner/runtime/device.h"
#include "lanner/runtime/host.h"
#include "lanner/train/learner.h"
#include "lanner/train/loader.h"
#include "simulated_device.h"

namespace lanner {
namespace {

class OnDevice : public testing::TestWithParam<const char*> {
 protected:
  OnDevice() {
    prepare_host(job.resources.threads);
    ModelDescription& model = job.recipe.model;
    model.norm_group = job.recipe.spec->recipe.norm_group > 0 ? 2 : 0;
    // Its coarsest map needs more than one cell: a BatchNorm of two values magnifies their rounding a hundredfold.
    if (job.recipe.spec->trains_on_crops()) model.size = model.size.with_sides({128, 128});
  }

  std::unique_ptr<Learner> learner_on(const Plan& plan) const {
    auto learner = std::make_unique<Learner>(job.recipe, Device(plan.device), Kernels::tuned);
    load_starting_weights(learner->parameters(), job.recipe.model, {}, 0, {});
    return learner;
  }

  StepResult step_of(Learner& learner, const Plan& plan, double loss_scale = 1, int64_t step = 0) const {
    const ImageSource source(job.training().images, job.recipe);
    const auto loader = training_loader(source, learner.model(), step, plan);
    learner.begin_step(loss_scale);
    for_each_micro_batch(*loader, job.recipe.batch, plan.micro_batch,
                         [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    return learner.end_step();
  }

  Job job = tiny_job(*find_spec(GetParam()), 2);
};

TEST_P(OnDevice, AStepWaitsOnceAndUsesOnlyListedOperators) {
  const Plan plan{.device = "sim:0", .micro_batch = 4, .execution = {.precision = Precision::bf16}};
  job.recipe.batch = job.recipe.model.norm_group > 0 ? 4 : 2;
  job.recipe.optimizer = job.recipe.spec->recipe.optimizer;
  const auto learner = learner_on(plan);
  const auto launches_of = [&](int64_t step) {
    return simulated::launches_in([&] { learner->update(step_of(*learner, plan, 1, step), 0, 1); });
  };
  simulated::synchronisations = 0;
  std::vector<simulated::Launch> launches = launches_of(0);
  EXPECT_EQ(simulated::synchronisations, 1);
  // What a CUDA graph needs: other images and labels on the same canvas make the very same calls.
  EXPECT_TRUE(launches == launches_of(1));

  for (const Parameter& parameter : learner->parameters().all()) {
    if (parameter.per_class && parameter.mean < 0) parameter.value.detach().zero_();  // so that scores pass
  }
  const auto evaluate = [&] {
    const Inference inference{learner->model(), job.recipe.model, plan};
    EXPECT_GT(evaluate_share(inference, *job.validation(), job.recipe.model.classes, {}).evaluation().main().detections,
              40);
  };
  simulated::synchronisations = 0;
  std::ranges::move(simulated::launches_in(evaluate), std::back_inserter(launches));
  EXPECT_LE(simulated::synchronisations, 4);
  std::set<std::string> unlisted;
  for (const simulated::Launch& launch : launches) {
    if (!is_listed_for_devices(launch.name)) unlisted.insert(launch.name);
  }
  EXPECT_TRUE(unlisted.empty()) << fmt::format("not in device_operators.h: {}", fmt::join(unlisted, " "));
}

TEST_P(OnDevice, ScoresThatAreNanInHalfPrecisionAreDoneAgain) {
  const Plan plan{.device = "sim:0", .execution = {.precision = Precision::fp16}};
  const auto learner = learner_on(plan);
  const auto files = files_of(*job.validation());
  std::vector<std::string> codes;
  simulated::half_is_faulty = true;
  detect_images({.model = learner->model(), .description = job.recipe.model, .plan = plan, .task = Task::boxes},
                std::span(files).first(2), {.diagnostic = [&](const Diagnostic& one) { codes.push_back(one.code); }});
  simulated::half_is_faulty = false;
  EXPECT_EQ(codes, std::vector<std::string>{"redone-in-fp32"});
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
  EXPECT_EQ(finished.outcome.metrics.size(), job.recipe.spec->task != Task::boxes ? 2 : 1);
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

  // Fifty untrained layers would spread the effect of each ReLU that rounding flips.
  for (const Parameter& parameter : store.all()) {
    if (job.recipe.spec->pupil && parameter.name.starts_with("backbone") && parameter.name.ends_with(".bias"))
      parameter.value.detach().fill_(1.5);
  }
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
                                         "yolov6-n", "quick-seg", "live-seg", "rf-detr-seg-nano", "live-pose",
                                         "live-obb"));

TEST(Trial, PassesSoundPrecisionsAndNoticesAFaultyOne) {
  for (const char* device : {"cpu", "sim:0"}) {
    for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
      const Trial trial = try_device(Device(device), {.precision = precision}).trial;
      EXPECT_EQ(trial.precision, name_of(precision)) << device << ": " << trial.message;
    }
  }
  simulated::half_is_faulty = true;
  EXPECT_EQ(try_device(Device("sim:0"), {.precision = Precision::fp16}).trial.precision, "fp32");
  Job job = tiny_job(*find_spec("faster-rcnn-lite"), 1);
  job.resources = {.device = "sim", .precision = Precision::fp16};
  EXPECT_EQ(finish(job).error_code(), "precision-faulty");
  simulated::half_is_faulty = false;
}

TEST(Trial, HalfPrecisionIsOnlyForCardsWithTensorCores) {
  for (const char* name : {"NVIDIA GeForce GTX 1660 SUPER", "NVIDIA T400 4GB", "Quadro T2000", "T600"})
    EXPECT_EQ(precision_for({.name = name, .capability = 75}), Precision::fp32) << name;
  for (const char* name : {"Tesla T4", "NVIDIA GeForce RTX 2060", "Quadro RTX 4000"})
    EXPECT_EQ(precision_for({.name = name, .capability = 75}), Precision::fp16) << name;
  EXPECT_EQ(precision_for({.capability = 61}), Precision::fp32);
  EXPECT_EQ(precision_for({.capability = 86}), Precision::bf16);
}

TEST(Faults, EveryWordingOfALackOfMemoryIsKnown) {
  for (const char* text : {"cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
                           "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
                           "GET was unable to find an engine to execute this computation",
                           "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"})
    EXPECT_EQ(classify(std::runtime_error(text)), Fault::out_of_memory) << text;
  EXPECT_EQ(classify(std::runtime_error("cuDNN error: CUDNN_STATUS_BAD_PARAM")), Fault::other);
}

TEST(Arithmetic, OnADeviceFp32IsExactAndOrderIsFixedIfAsked) {
  const at::Context& context = at::globalContext();
  for (const bool deterministic : {true, false}) {
    const Resources resources{.device = "sim", .threads = 2, .deterministic = deterministic};
    EXPECT_EQ(fastest_plan(measure_hardware(resources, {}), resources, {}, {64, 64}, 1).deterministic, deterministic);
    EXPECT_FALSE(context.allowTF32CuDNN(at::Float32Op::CONV));
    EXPECT_EQ(context.deterministicAlgorithms(), deterministic);
    EXPECT_EQ(context.deterministicCuDNN(), deterministic);
  }
}

}  // namespace
}  // namespace lanner
