#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>
#include <ranges>

#include "jobs.h"
#include "lanner/base/units.h"
#include "lanner/machine/probe.h"
#include "lanner/memory/pool.h"
#include "lanner/models/detector.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/gradient.h"
#include "lanner/runtime/device.h"
#include "lanner/train/step.h"
#include "simulated_device.h"

namespace lanner {
namespace {

/// Changes the toy's loss. It is given the position of the micro-batch's first sample, and the toy's tensors.
std::function<Tensor(Tensor loss, uint64_t position, const Parameters& store)> sabotage;
bool is_training = false;
double loss_per_object = 0;
/// Called with the number of images in each call of `detect` after planning.
std::function<void(int64_t)> before_detecting;
/// The most objects in a scene: while planning, and afterwards.
std::array<std::atomic<size_t>, 2> most_objects;

/// Two layers that guess one box: quick, and proof that the trainer needs nothing but the interface.
class Toy final : public Detector {
 public:
  Parameters& parameters() override { return store_; }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    auto targets = std::make_unique<Own>();
    targets->scene = scene;
    auto& most = most_objects.at(is_training ? 1 : 0);
    most = std::max(most.load(), scene.objects.size());
    return targets;
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    std::vector<float> corners;
    double more = 0;
    for (const Targets* one : targets) {
      const Scene& scene = dynamic_cast<const Own&>(*one).scene;
      more += loss_per_object * static_cast<double>(scene.objects.size());
      const Box box = scene.objects.empty() ? Box() : scene.objects[0].box;
      corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
    }
    const Tensor sum =
        (guess(images, execution) - upload(corners, store_.device(), {-1, 4}) / 64).square().sum() + more;
    return {{"box", sabotage && is_training
                        ? sabotage(sum, dynamic_cast<const Own&>(*targets[0]).scene.position, store_)
                        : sum}};
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    if (before_detecting && is_training) before_detecting(images.pixels.size(0));
    const at::NoGradGuard no_gradient;
    const Tensor boxes = guess(images, execution).unsqueeze(1) * 64;
    const Tensor ones = at::ones({boxes.size(0), 1}, boxes.options());
    return {boxes, ones, (ones - 1).to(at::kLong), ones.flatten().to(at::kLong)};
  }

 private:
  struct Own : Targets {
    Scene scene;
  };

  Tensor guess(const ImageBatch& images, const Execution& execution) const {
    const Tensor pixels = images.pixels.movedim(3, 1).to(scalar_type_of(execution.precision)) / 255;
    const Tensor x = conv2d(pixels, first_.with_relu(), 2, execution.kernels);
    return linear(x.mean({2, 3}), second_.plain(), execution.kernels).to(at::kFloat);
  }

  Parameters store_;
  Layer first_ = add_layer(store_, "first", {16, 3, 3, 3});
  Layer second_ = add_layer(store_, "second", {4, 16});
};

const ModelSpec toy{.name = "toy", .build = [](const ModelDescription&) -> std::unique_ptr<Detector> {
                      return std::make_unique<Toy>();
                    }};

/// Fails one chosen allocation of tensor memory, counted from the end of planning.
class FailingAllocator final : public c10::Allocator {
 public:
  explicit FailingAllocator(int64_t failing) : failing_(failing) { c10::SetCPUAllocator(this); }
  ~FailingAllocator() override { c10::SetCPUAllocator(real_); }

  c10::DataPtr allocate(size_t bytes) override {
    if (is_training && count++ == failing_) throw OutOfMemory();
    return real_->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return real_->raw_deleter(); }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

  std::atomic<int64_t> count = 0;

 private:
  c10::Allocator* real_ = c10::GetCPUAllocator();
  int64_t failing_;
};

class Recover : public testing::Test {
 protected:
  Recover() {
    job.controls = {.eval_every = Interval(), .checkpoint_every = {5}};
    observer.progress = [](const Progress& progress) {
      if (progress.task == "planning") is_training = progress.fraction == 1;
    };
  }
  ~Recover() override {
    sabotage = nullptr;
    before_detecting = nullptr;
    loss_per_object = 0;
    is_training = false;
  }

  /// Repeats the run about `tries` times, with a different allocation failing in each.
  void expect_any_failed_allocation_to_be_harmless(int64_t tries) {
    job.controls = {.eval_every = Interval{1}};
    const auto run = [&](int64_t failing) {
      const FailingAllocator allocator(failing);
      Finished finished = finish(job, observer);
      is_training = false;
      return std::pair(finished, allocator.count.load());
    };
    const auto [clean, allocations] = run(-1);
    for (int64_t failing = 0; failing < allocations; failing += std::max<int64_t>(1, allocations / tries)) {
      const Finished finished = run(failing).first;
      ASSERT_EQ(finished.error_code(), "");
      ASSERT_LE(finished.recoveries("memory-recovered"), 1);  // none where ATen's convolution tries again by itself
      EXPECT_LT(update_error(job, finished, clean), 2e-3) << failing;
      EXPECT_FALSE(finished.outcome.metrics.empty());
      for (const Recovery& recovery : finished.outcome.state.recoveries) phases.insert(recovery.message.substr(0, 6));
    }
  }

  Job job = tiny_job(toy, 40);
  Observer observer;
  std::set<std::string> phases;
};

TEST_F(Recover, FromAFailedAllocationAnywhere) {
  for (const OptimizerKind optimizer : {OptimizerKind::sgd, OptimizerKind::adamw}) {
    job = tiny_job(toy, 1, optimizer);
    job.resources.kernels = optimizer == OptimizerKind::sgd ? Kernels::reference : Kernels::tuned;
    expect_any_failed_allocation_to_be_harmless(1000);
  }
  EXPECT_EQ(phases, (std::set<std::string>{"a step", "the up", "evalua", "saving", "checki"}));
}

TEST_F(Recover, FromAFailedAllocationInARealModel) {
  job = tiny_job(*find_spec("faster-rcnn-lite"), 1);
  expect_any_failed_allocation_to_be_harmless(5);
  EXPECT_TRUE(phases.contains("a step"));
}

TEST_F(Recover, FromAFailedAllocationWithRunningStatisticsAndAnAverage) {
  job = tiny_job(*find_spec("yolov6-n"), 2);
  job.recipe.model.norm_group = job.recipe.batch;
  job.recipe.average = true;
  expect_any_failed_allocation_to_be_harmless(7);
  EXPECT_TRUE(phases.contains("a step"));
}

TEST_F(Recover, WhenADeviceLosesMemoryToAnotherProgram) {
  job.resources.device = "sim";
  at::ones({1 << 22}, Device("sim:0"));  // an earlier peak, which is no part of the run's
  const Finished clean = finish(job);
  const int64_t capacity = simulated::capacity_bytes;
  const auto shrink_to = [&](int64_t bytes) {
    observer.progress = [bytes](const Progress& progress) {
      if (progress.task == "training" && progress.fraction > 0.3) simulated::capacity_bytes = bytes;
    };
    Finished finished = finish(job, observer);
    simulated::capacity_bytes = capacity;
    return finished;
  };
  const Finished squeezed = shrink_to(clean.outcome.peak_bytes / 3);
  EXPECT_EQ(squeezed.outcome.state.plan.micro_batch, 1);
  EXPECT_LT(update_error(job, squeezed, clean), 1e-4);

  Finished starved = shrink_to(clean.outcome.peak_bytes / 20);
  ASSERT_EQ(starved.error_code(), "out-of-memory");
  EXPECT_EQ(starved.error->failure(), Failure::machine);
  EXPECT_LT(update_error(job, starved.run(job), clean), 1e-4);
}

/// A run whose plan keeps 64 MiB more from the pool than the rest of the process really takes.
class RecoverInABudget : public Recover {
 protected:
  RecoverInABudget() {
    host_pool().reset_peak();
    job.recipe.length = {6};
    job.resources.memory_bytes = resident_bytes() + 256 * mebibyte;
    observer.progress = [this, inner = observer.progress](const Progress& progress) {
      inner(progress);
      if (is_training) heap_ = std::vector<char>();
    };
  }

  static void take(int64_t mebibytes) { at::ones({mebibytes * mebibyte}, at::kByte); }
  static int64_t most_mebibytes() {
    int64_t most = 512;
    while (most > 0 && !has_memory_for([&] { take(most); })) most -= 2;
    return most;
  }

 private:
  std::vector<char> heap_ = std::vector<char>(64 * mebibyte, 1);
};

TEST_F(RecoverInABudget, AStepThatNoPlanHoldsGetsWhatTheProcessLeaves) {
  sabotage = [wanted = int64_t{0}](const Tensor& loss, uint64_t, const Parameters&) mutable {
    if (wanted == 0) wanted = most_mebibytes() + 32;
    take(wanted);
    return loss;
  };
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_EQ(finished.outcome.state.updates, 6);
  EXPECT_FALSE(smaller_plan(finished.outcome.state.plan));
  for (const Recovery& recovery : finished.outcome.state.recoveries) EXPECT_EQ(recovery.step, 0) << recovery.message;
}

TEST_F(RecoverInABudget, StepsKeepTheirMarginWhenOtherWorkHasLostItsOwn) {
  job.controls.eval_every = {2};
  before_detecting = [](int64_t) { throw OutOfMemory(); };
  std::vector<int64_t> room;
  sabotage = [&](const Tensor& loss, uint64_t, const Parameters&) {
    room.push_back(most_mebibytes());
    return loss;
  };
  ASSERT_GT(finish(job, observer).recoveries("evaluation-skipped"), 1);
  EXPECT_LT(room.back(), room.front() + 16);
}

TEST_F(Recover, AGradientThatOverflowsFp16LowersTheScaleAndLosesNoStep) {
  job.recipe.length = {6};
  sabotage = [](const Tensor& loss, uint64_t, const Parameters&) { return loss * 500; };
  const Finished plain = finish(job, observer);
  job.resources.precision = Precision::fp16;
  const Finished half = finish(job, observer);
  EXPECT_LT(half.outcome.state.loss_scale, RunState().loss_scale);
  EXPECT_EQ(half.outcome.state.updates, 6);
  EXPECT_TRUE(half.outcome.state.recoveries.empty());
  EXPECT_LT(update_error(job, half, plain), 0.01);
  EXPECT_EQ(state_from_json(state_json(half.outcome.state)).loss_scale, half.outcome.state.loss_scale);
}

TEST_F(Recover, WhatNoScaleCanHoldIsDoneInFp32) {
  job.recipe.length = {6};
  job.resources.precision = Precision::fp16;
  sabotage = [](const Tensor& loss, uint64_t, const Parameters&) { return loss * 1e9; };
  const Finished finished = finish(job, observer);
  EXPECT_EQ(finished.outcome.state.updates, 6);
  EXPECT_EQ(finished.recoveries("step-in-fp32"), 3);
  EXPECT_EQ(finished.outcome.state.plan.execution.precision, Precision::fp32);
}

TEST_F(Recover, AResumedRunStaysInFp32OnceItHasFallenBack) {
  job.recipe.length = {8};
  job.resources.precision = Precision::fp16;
  sabotage = [](const Tensor& loss, uint64_t, const Parameters&) { return loss * 1e9; };
  for (const int micro_batch : {0, 2}) {  // with the second, the earlier plan is not kept
    job.resources.micro_batch = micro_batch;
    bool stops = false;
    Observer stopping = observer;
    stopping.progress = [&](const Progress& progress) {
      observer.progress(progress);
      stops = progress.task == "training" && progress.fraction >= 0.5;
    };
    stopping.stop_requested = [&] { return stops; };
    Finished finished = finish(job, stopping);
    ASSERT_EQ(finished.error_code(), "stopped");
    EXPECT_EQ(finished.run(job, observer).outcome.state.updates, 8);
    EXPECT_EQ(finished.recoveries("step-in-fp32"), 3);
  }
}

TEST_F(Recover, AnEvaluationThatRunsOutOfMemoryLeavesTheTrainingPlanAlone) {
  job.controls.eval_every = {10};
  before_detecting = [](int64_t images) {
    if (images > 1) throw OutOfMemory();
  };
  const Finished finished = finish(job, observer);
  EXPECT_EQ(finished.recoveries("memory-recovered"), 2);  // from 4 images to 2 and to 1, and never again
  EXPECT_EQ(finished.outcome.state.plan.micro_batch, 4);
  EXPECT_FALSE(finished.outcome.metrics.empty());
}

TEST_F(Recover, AnEvaluationThatCannotFitIsSkippedAndTheRunFinishes) {
  job.controls.eval_every = {20};
  const Finished clean = finish(job, observer);
  before_detecting = [](int64_t) { throw OutOfMemory(); };
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_EQ(finished.recoveries("evaluation-skipped"), 2);
  EXPECT_TRUE(finished.outcome.metrics.empty());
  // Only weights that were judged have thresholds in their header.
  const auto tensors_of = [](const fs::path& file) {
    const std::string bytes = read_file(file);
    uint64_t header = 0;
    std::memcpy(&header, bytes.data(), sizeof header);
    return bytes.substr(sizeof header + header);
  };
  EXPECT_EQ(tensors_of(finished.files.best()), tensors_of(clean.files.last()));
}

TEST_F(Recover, ThePlanIsRehearsedWithAsManyLabelsAsASampleCanJoin) {
  Dataset dataset = tiny_dataset();
  for (LabelledImage& image : dataset.splits[0].images) image.objects = {{.box = {24, 24, 40, 40}}};
  job.dataset = &dataset;
  job.resources.workers = 0;
  job.controls.eval_every = Interval();
  for (const auto& [mosaic, mixup, images] : {std::tuple{true, false, 4U}, {false, true, 2U}, {true, true, 8U}}) {
    job.recipe.augmentations = {.affine = true, .mosaic = mosaic, .mixup = mixup};
    is_training = false;
    for (auto& most : most_objects) most = 0;
    finish(job, observer);
    EXPECT_EQ(most_objects[0], images);
    EXPECT_GT(most_objects[1], images / 2);
    EXPECT_LE(most_objects[1], images);
  }
}

TEST_F(Recover, NeverCallsAnotherErrorOutOfMemory) {
  sabotage = [](const Tensor& loss, uint64_t, const Parameters&) { return loss.view({2}); };
  EXPECT_THROW(finish(job, observer), c10::Error);
  sabotage = [](const Tensor&, uint64_t, const Parameters&) -> Tensor {
    throw c10::AcceleratorError({"", "", 0}, 710, "assert");
  };
  EXPECT_THROW(finish(job, observer), DevicePoisoned);
}

TEST(RunState, CountsOverflowsAlsoInACheckpointThatHasNoCounts) {
  RunState state{.overflows = {0, 3, 1}};
  EXPECT_TRUE(has_given_up_on(Precision::fp16, state_from_json(state_json(state))));
  EXPECT_FALSE(has_given_up_on(Precision::bf16, state_from_json(state_json(state))));
  state.recoveries.assign(3, {1, "step-in-fp32", "step 1 overflowed in bf16, and was done in fp32"});
  Json released = state_json(state);
  released.erase("overflows");
  EXPECT_EQ(state_from_json(released).overflows, (decltype(state.overflows){0, 0, 3}));
}

Tensor with_nan_gradient(const Tensor& loss) {
  return with_backward(loss.detach().clone(), {loss},
                       [](const Tensor& gradient) { return std::vector{gradient * NAN}; });
}

TEST_F(Recover, OneBadStepIsSkippedAndItsImagesAreNamed) {
  for (const bool in_gradient : {false, true}) {
    sabotage = [&](const Tensor& loss, uint64_t position, const Parameters&) {
      return position != 28 ? loss : in_gradient ? with_nan_gradient(loss) : loss * NAN;
    };
    job.controls.strict = false;
    const Finished finished = finish(job, observer);
    ASSERT_EQ(finished.error_code(), "");
    ASSERT_EQ(finished.outcome.state.recoveries.size(), 1U);
    const Recovery& recovery = finished.outcome.state.recoveries[0];
    EXPECT_EQ(recovery.step, 8);
    EXPECT_EQ(recovery.files.size(), 4U);
    EXPECT_EQ(finished.outcome.state.updates, 39);
    EXPECT_TRUE(finished.weights().isfinite().all().item<bool>());
    job.controls.strict = true;
    EXPECT_EQ(finish(job, observer).error_code(), "diverged");
  }
}

TEST_F(Recover, BrokenWeightsAreRolledBackWheneverTheyBreak) {
  // Mid-run, just before a checkpoint, and in the very last update.
  for (const uint64_t step : {12, 19, 39}) {
    for (const double value : {double{NAN}, 1e4}) {
      sabotage = [&, done = false](const Tensor& loss, uint64_t position, const Parameters& store) mutable {
        if (position != 4 * step || std::exchange(done, true)) return loss;
        return with_backward(loss.detach().clone(), {loss}, [&](const Tensor& gradient) {
          store.all().back().value.detach().fill_(value);  // a bias, which this backward pass does not read
          return std::vector{gradient};
        });
      };
      const Finished finished = finish(job, observer);
      ASSERT_EQ(finished.error_code(), "") << step;
      EXPECT_EQ(finished.recoveries("rolled-back"), 1) << step;
      EXPECT_LT(finished.outcome.state.rate_scale, 1);
      EXPECT_EQ(finished.outcome.state.updates, 40);
      EXPECT_LT(finished.weights().abs().max().item<double>(), 10);
    }
  }
}

TEST_F(Recover, EndlessNanFailsAfterABoundedNumberOfRollbacks) {
  for (const uint64_t from : {0, 50}) {
    sabotage = [&](const Tensor& loss, uint64_t position, const Parameters&) {
      return position >= from ? loss * NAN : loss;
    };
    const Finished finished = finish(job, observer);
    ASSERT_EQ(finished.error_code(), "diverged");
    EXPECT_EQ(finished.error->failure(), Failure::diverged);
    EXPECT_EQ(finished.recoveries("rolled-back"), 4);
  }
}

TEST_F(Recover, ObjectsAfterAStartOnBackgroundsAreNoBlowUp) {
  Dataset sparse = *job.dataset;
  for (LabelledImage& image : sparse.splits[0].images | std::views::drop(1)) image.objects.clear();
  job.dataset = &sparse;
  job.recipe.batch = 1;
  loss_per_object = 100;
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_LT(finished.outcome.state.log.front().at("loss"), 30);
  EXPECT_GT(finished.outcome.state.guard.first_loss, 100);
  EXPECT_EQ(finished.recoveries("step-skipped"), 0);
}

TEST_F(Recover, AWildLearningRateIsLoweredAndTheRunLearns) {
  job.recipe.lr = 100;
  const Finished finished = finish(job, observer);
  ASSERT_EQ(finished.error_code(), "");
  EXPECT_EQ(finished.recoveries("rolled-back"), 1);
  EXPECT_LT(finished.outcome.state.guard.recent_loss, finished.outcome.state.guard.first_loss);
}

TEST_F(Recover, StoppingAtAnyMomentChangesNoBit) {
  job = tiny_job(toy, 12, OptimizerKind::adamw);
  job.resources.micro_batch = 2;
  job.controls.eval_every = {4};
  const Finished clean = finish(job);
  for (const int period : {6, 7, 10}) {
    int polls = 0;
    int stops = 0;
    observer.stop_requested = [&] { return ++polls % period == 0; };
    Finished finished;
    while (finished.run(job, observer).error_code() == "stopped") ASSERT_LT(++stops, 50);
    EXPECT_GT(stops, 2);
    EXPECT_EQ(read_file(finished.files.last()), read_file(clean.files.last()));
    EXPECT_EQ(finished.outcome.metrics, clean.outcome.metrics);
  }
}

TEST_F(Recover, OneLostImageIsLeftOutAndALostDriveStopsTheRun) {
  const fs::path drive = scratch_folder() / "drive";
  fs::create_directory_symlink(tiny_dataset().root, drive);
  Dataset dataset = tiny_dataset();
  for (LabelledImage& image : dataset.splits[0].images)
    image.file.path = drive / fs::relative(image.file.path, dataset.root);
  job = tiny_job(toy, 6);
  job.dataset = &dataset;
  job.resources.workers = 0;
  const Finished clean = finish(job);

  observer.progress = [&](const Progress& progress) {
    if (progress.task == "training" && progress.fraction == 0.5) fs::remove(drive);
  };
  Finished dropped = finish(job, observer);
  ASSERT_EQ(dropped.error_code(), "data-unavailable");
  EXPECT_EQ(dropped.error->failure(), Failure::stopped);
  fs::create_directory_symlink(tiny_dataset().root, drive);
  EXPECT_TRUE(dropped.run(job).weights().equal(clean.weights()));

  observer.progress = [&](const Progress& progress) {
    if (progress.task == "training" && progress.fraction == 0.5) dataset.splits[0].images[5].file.path += ".gone";
  };
  const Finished short_of_one = finish(job, observer);
  EXPECT_EQ(short_of_one.error_code(), "");
  EXPECT_EQ(short_of_one.recoveries("image-left-out"), 1);
}

}  // namespace
}  // namespace lanner
