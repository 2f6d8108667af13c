// What the trainer needs of every family.

#include <ATen/ops/cat.h>
#include <ATen/record_function.h>

#include "jobs.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/shape.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/trained_model.h"
#include "lanner/models/families/quick/network.h"
#include "lanner/models/families/solov2/heads.h"
#include "lanner/train/learner.h"
#include "lanner/train/loader.h"
#include "simulated_device.h"

namespace lanner {
namespace {

class Family : public testing::TestWithParam<const char*> {
 protected:
  Family() {
    job.dataset = &dataset;
    job.recipe.model.norm_group = job.recipe.spec->recipe.norm_group > 0 ? 2 : 0;
    job.recipe.augmentations.crop = job.recipe.augmentations.rotate = true;
  }

  /// The first step, up to its update.
  StepResult step_of(Learner& learner, const Plan& plan) const {
    load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
    for (Parameter parameter : learner.parameters().all()) {
      const std::string& name = parameter.name;
      if (parameter.role == Role::decayed && parameter.deviation == 0) {
        parameter.deviation = 0.05;  // or it would pass no gradient on
      } else if ((name.ends_with("bn.bias") || (job.recipe.spec->pupil && name.ends_with("bn1.bias"))) &&
                 !name.starts_with("detect")) {
        parameter.mean = 2.5;  // under BatchNorm, one ReLU that rounding flips changes all gradients by a percent
      } else {
        continue;
      }
      Parameters::initialise(parameter, 0);
    }
    const ImageSource source(job.training().images, job.recipe);
    const auto loader = training_loader(source, learner.model(), 0, plan);
    simulated::synchronisations = 0;
    learner.begin_step();
    for_each_micro_batch(*loader, job.recipe.batch, plan.micro_batch,
                         [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    return learner.end_step();
  }

  /// The losses, the gradients, and the sums for the running statistics.
  std::array<Tensor, 3> results_under(const Plan& plan) const {
    Learner learner(job.recipe, Device(plan.device), plan.execution.kernels);
    std::vector<double> losses;
    for (const auto& [name, value] : step_of(learner, plan).terms) losses.push_back(value);
    EXPECT_LE(simulated::synchronisations, 1);
    std::vector<Tensor> gradients;
    std::vector statistics{at::empty({0}, at::kFloat)};
    for (const Parameter& parameter : learner.parameters().all()) {
      if (parameter.role > Role::statistic) continue;
      (parameter.trained() ? gradients : statistics).push_back(download(parameter.value.grad()).flatten());
    }
    return {upload(losses, at::kCPU), at::cat(gradients), at::cat(statistics)};
  }

  std::map<std::string, double> losses() const {
    Learner learner(job.recipe, at::kCPU, Kernels::tuned);
    const StepResult result = step_of(learner, {.micro_batch = 4});
    EXPECT_TRUE(std::isfinite(result.gradient_norm));
    return {result.terms.begin(), result.terms.end()};
  }

  void change_objects(const std::function<void(std::vector<Instance>&, Size)>& change) {
    for (LabelledImage& image : dataset.splits[0].images) change(image.objects, image.file.size);
  }

  Dataset dataset = tiny_dataset(find_spec(GetParam())->task);
  Job job = tiny_job(*find_spec(GetParam()), 2);
};

TEST_P(Family, EveryPlanAndDeviceGivesTheSameStep) {
  job.recipe.batch = 5;  // so that the last norm group is short
  if (job.recipe.spec->most_objects == 0) job.recipe.model.size = {128, 128};
  job.recipe.augmentations.mosaic = job.recipe.augmentations.mixup = true;
  const auto whole = results_under({.micro_batch = 5});
  const int least = std::max(1, job.recipe.model.norm_group);
  for (const Plan& plan :
       std::vector<Plan>{{.workers = 0, .micro_batch = least, .execution = {Kernels::tuned, Recompute::stages}},
                         {.workers = 3, .micro_batch = 4, .execution = {Kernels::reference, Recompute::early}},
                         {.device = "sim:0", .micro_batch = 2, .execution = {Kernels::tuned, Recompute::blocks}}}) {
    const auto split = results_under(plan);
    EXPECT_LT(relative_error(split[0], whole[0]), 1e-4) << describe(plan);
    EXPECT_LT(relative_error(split[1], whole[1]), 5e-3) << describe(plan);
    EXPECT_LT(relative_error(split[2], whole[2]), 1e-4) << describe(plan);
  }
}

TEST_P(Family, BackgroundTrainsAndCrowdsAreIgnored) {
  change_objects([](std::vector<Instance>& objects, Size) { objects.clear(); });
  for (const auto& [name, value] : losses())
    EXPECT_EQ(value > 0, name == "class" || name == "objectness" || name == "quality") << name;
  job.recipe.augmentations = {};
  change_objects([](std::vector<Instance>& objects, Size size) {
    objects = {{.box = {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)}, .crowd = true}};
  });
  if (job.recipe.model.name.starts_with("condinst")) job.recipe.model.size = {128, 128};  // to hold its coarsest cell
  EXPECT_EQ(losses().at("class"), 0);
}

TEST_P(Family, AnObjectWithOnlyABoxTrainsOnlyTheBoxParts) {
  const Task task = job.recipe.spec->task;
  if (task == Task::boxes || task == Task::oriented) GTEST_SKIP() << "it has only box parts";
  const std::string own(shape_of(task).name);
  EXPECT_GT(losses().at(own), 0);
  change_objects([](std::vector<Instance>& objects, Size) {
    for (Instance& object : objects) keep_shapes_of(Task::boxes, object);
  });
  for (const auto& [name, value] : losses()) EXPECT_EQ(value > 0, name != own && name != "dice") << name;
}

TEST_P(Family, StoppingChangesNoBit) {
  job.recipe.length = {7};  // the last step has no mosaic
  job.recipe.batch = 2;
  job.resources.threads = 2;
  job.recipe.average = job.recipe.augmentations.mosaic = true;
  job.controls.eval_every = Interval();
  const Finished clean = finish(job);
  ASSERT_EQ(clean.error_code(), "");
  Observer observer;
  int polls = 0;
  observer.stop_requested = [&] { return ++polls % 4 == 0; };
  Finished resumed;
  while (resumed.run(job, observer).error_code() == "stopped") ASSERT_LT(polls, 50);
  EXPECT_GT(polls, 8);
  EXPECT_TRUE(read_file(resumed.files.last()) == read_file(clean.files.last()));
}

TEST_P(Family, ASecondDeviceFindsWhatTheHostFinds) {
  const auto found_on = [&](const std::string& device) {
    const Plan plan{.device = device, .micro_batch = 3};
    Learner learner(job.recipe, Device(device), Kernels::tuned);
    step_of(learner, plan);
    for (const Parameter& parameter : learner.parameters().all()) {
      if (parameter.per_class && parameter.mean < 0) parameter.value.detach().zero_();  // so that scores pass
    }
    return detect_images({learner.model(), job.recipe.model, plan}, files_of(*job.validation()), {});
  };
  const auto host = found_on("cpu");
  const auto other = found_on("sim:0");
  // Where neighbouring cells have equal scores, rounding decides which of them SOLOv2 takes for peaks.
  int leeway = job.recipe.model.name.starts_with("solov2") ? 3 : 0;
  for (size_t image = 0; image < host.size(); ++image) {
    ASSERT_GE(std::min(host[image].size(), other[image].size()), 3);
    for (const Instance& expected : std::span(host[image]).first(3)) {
      ASSERT_EQ(has_mask(expected.mask), has_masks(job.recipe.spec->task));
      const auto same = [&](const Instance& found) {
        return std::abs(found.score - expected.score) < 1e-4 && (!expected.oriented || iou(found, expected) > 0.99) &&
               (!expected.pose || greatest_gap(bounds_of(*found.pose), bounds_of(*expected.pose)) < 0.1) &&
               (!has_mask(expected.mask) ||
                rle_intersection(*found.rle(), *expected.rle()) + 3 >= rle_area(*expected.rle()));
      };
      if (!std::ranges::any_of(other[image], same)) EXPECT_GE(--leeway, 0) << image << ": " << expected.score;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Small, Family,
                         testing::Values("mask-rcnn-lite", "solov2-lite", "condinst-lite", "yolov6-n", "quick-seg",
                                         "live-seg", "rf-detr-seg-small", "live-pose", "quick-obb"));

/// Asking for every row lets it refine each cell once, where otherwise it refines each pair of a cell and a class.
TEST(Quick, RefiningEachCellOnceChangesNoRow) {
  const auto model = find_spec("quick")->build({.classes = std::vector<Class>(5), .edges = true});
  model->parameters().allocate(at::kCPU, Kernels::tuned);
  for (const Parameter& parameter : model->parameters().all()) {
    Parameters::initialise(parameter, 0);
    if (parameter.name == "refiner.output.weight") parameter.value.normal_(0, 0.1);
  }
  ImageBatch images{at::empty({2, 96, 128, 3}, at::kByte).random_(),
                    upload<float>({128, 96, 128, 96}, at::kCPU, {2, 2})};
  images.complete_from = 0.01;
  const Detections remembered = model->detect(images, {});
  ASSERT_GT(remembered.scores.size(1), 100) << "it never raised its limit";
  images.complete_from.reset();
  images.detection_limit = remembered.scores.size(1);
  const Detections plain = model->detect(images, {});
  EXPECT_TRUE(remembered.counts.equal(plain.counts));
  EXPECT_LT(relative_error(remembered.scores, plain.scores), 1e-6);
  EXPECT_LT(relative_error(remembered.boxes, plain.boxes), 1e-6);
}

TEST(Quick, TheRefinerMovesEachSideToItsOwnEdge) {
  Parameters store;
  const quick::Refiner refiner(store, 64, true, false);
  store.allocate(at::kCPU, Kernels::tuned);
  for (const Parameter& parameter : store.all()) Parameters::initialise(parameter, 0);
  // An object's outermost cells, of stride 8: one on each side, anywhere along it.
  Tensor edges = at::empty({1, 16, 40, 40}).zero_();
  for (const auto& [side, row, column] : {std::array{0, 12, 9}, {1, 13, 24}, {2, 20, 27}, {3, 29, 15}})
    edges[0][side].slice(0, row - 1, row + 2).slice(1, column - 1, column + 2).fill_(100);
  const Tensor boxes = upload<float>({90, 90, 210, 220}, at::kCPU, {1, 1, 4});
  const Tensor coarse = edges.new_zeros({1, 32, 40, 40});
  EXPECT_LT(relative_error(refiner({{}, coarse, edges * 0}, boxes, {}).first, boxes), 1e-6);
  const Tensor moved = refiner({{}, coarse, edges}, boxes, {}).first.flatten();
  EXPECT_LT((moved - upload<float>({76, 108, 220, 236}, at::kCPU)).abs().max().item<float>(), 5) << moved;
}

TEST(Solov2, LocalityAddsAParaboloidAroundEachCell) {
  const solov2::Options options{.grids = {4, 1, 1, 1, 1}, .first_size = 40, .kernel_size = 2};
  const solov2::MaskBasis plain{at::randn({1, 2, 8, 16}), at::randn({1, 20, 2 + solov2::locality_values})};
  const auto [features, kernels] = solov2::with_locality(plain, options, {64, 32});
  // Cell 6 is centred on (40, 12), and the mask's row 5, column 3 on (14, 22).
  const auto own = [&](int64_t index) { return plain.kernels[0][6][index].item<double>(); };
  const double product =
      plain.kernels[0][6].narrow(0, 0, 2).dot(plain.features[0].select(1, 5).select(1, 3)).item<double>();
  const double expected = product + 1 + own(4) - std::exp(own(2)) * 2.6 * 2.6 - std::exp(own(3)) * 1 * 1;
  EXPECT_NEAR(kernels[0][6].dot(features[0].select(1, 5).select(1, 3)).item<double>(), expected, 1e-3);
}

TEST(Catalog, ParameterCountsAreThePublishedOnes) {
  EXPECT_EQ(parameter_count(*find_spec("mask-rcnn-r50"), 90), 44'401'393);
  EXPECT_EQ(parameter_count(*find_spec("solov2-r50"), 80), 46'539'792);
  EXPECT_EQ(parameter_count(*find_spec("condinst-r50"), 80), 34'111'179);
  EXPECT_EQ(parameter_count(*find_spec("yolov6-n"), 80), 5'058'236);
  EXPECT_EQ(parameter_count(*find_spec("yolov6-s"), 80), 20'147'324);
  constexpr int64_t mask_token = 384;  // which is stored, and never used
  EXPECT_EQ(parameter_count(*find_spec("rf-detr-nano"), 90), 30'467'298 - mask_token);
  EXPECT_EQ(parameter_count(*find_spec("rf-detr-small"), 90), 32'111'170 - mask_token);
  EXPECT_EQ(parameter_count(*find_spec("rf-detr-seg-nano"), 90), 33'577'475 - mask_token);
  EXPECT_EQ(parameter_count(*find_spec("rf-detr-seg-small"), 90), 33'711'107 - mask_token);
}

/// The weights of the convolutions that `detect` really runs, each with a bias.
int64_t deployed_parameters(const char* name) {
  static int64_t count = 0;
  const auto add = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    const std::string_view operation = call.name();
    EXPECT_EQ(operation.find("batch_norm"), std::string_view::npos);
    if (operation == "aten::convolution")
      count += call.inputs()[1].toTensor().numel() + call.inputs()[1].toTensor().size(0);
    return nullptr;
  };
  const auto model = find_spec(name)->build({.classes = std::vector<Class>(80)});
  model->parameters().allocate(at::kCPU, Kernels::reference);
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(add).needsInputs(true));
  model->detect({at::empty({1, 32, 32, 3}, at::kByte).zero_(), upload<float>({32, 32}, at::kCPU, {1, 2})},
                {Kernels::reference});
  at::removeCallback(handle);
  return std::exchange(count, 0);
}

TEST(Catalog, Yolov6RunsWithItsDeployedParameters) {
  EXPECT_EQ(deployed_parameters("yolov6-n"), 4'646'940);
  EXPECT_EQ(deployed_parameters("yolov6-s"), 18'537'276);
}

TEST(Statistics, MoveOnlyInTheUpdateAndTheAverageFollowsThem) {
  Job job = tiny_job(*find_spec("yolov6-n"), 1);
  job.recipe.model.norm_group = 2;
  job.recipe.average = true;
  const Plan plan{.micro_batch = 2};
  Learner learner(job.recipe, at::kCPU, Kernels::tuned);
  const Parameters& store = learner.parameters();
  load_starting_weights(store, job.recipe.model, {}, 0, {});
  const Tensor mean = std::ranges::find(store.all(), Role::statistic, &Parameter::role)->value;
  const ImageSource source(job.training().images, job.recipe);
  const auto loader = training_loader(source, learner.model(), 0, plan);
  for (const auto& [update, momentum, share] : {std::tuple{1, 1.0, 1.0}, {991, 0.03, 0.01}}) {
    const Tensor before = store.values().clone();
    const Tensor earlier_mean = mean.clone();
    learner.begin_step();
    for_each_micro_batch(*loader, 4, 2, [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    const StepResult step = learner.end_step();
    ASSERT_TRUE(store.values().equal(before));
    const Tensor of_batch = mean.grad() / 4;
    learner.update(step, 0.01, update);
    EXPECT_LT(relative_error(mean, earlier_mean.lerp(of_batch, momentum)), 1e-6);
    EXPECT_LT(relative_error(learner.result().parameters().values() - before, share * (store.values() - before)), 1e-2);
  }
}

TEST(Plans, NeverSplitANormGroup) {
  for (int batch = 1; batch <= 24; ++batch) {
    for (int group = 1; group <= batch; ++group) {
      for (int most = 1; most <= batch; ++most) {
        std::optional<Plan> plan = Plan{.micro_batch = even_micro_batch(batch, most, group), .norm_group = group};
        ASSERT_LE(plan->micro_batch, std::max(most, group));
        int last = 0;
        for (; plan; plan = smaller_plan(*plan)) {
          last = plan->micro_batch;
          ASSERT_TRUE(last == batch || last % group == 0);
        }
        ASSERT_EQ(last, group);
      }
    }
  }
}

}  // namespace
}  // namespace lanner
