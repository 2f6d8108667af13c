#include "lanner/train/learner.h"

#include <ATen/ops/cat.h>

#include "jobs.h"
#include "lanner/inference/detection.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/trained_model.h"
#include "lanner/models/backbones/resnet.h"
#include "lanner/train/loader.h"
#include "simulated_device.h"

namespace lanner {
namespace {

const ModelSpec& lite() { return *find_spec("faster-rcnn-lite"); }

/// The change that `steps` steps make to the weights, in the order of a file.
Tensor update_under(const Job& job, const Plan& plan, int steps = 1) {
  Learner learner(job.recipe, Device(plan.device), plan.execution.kernels);
  load_starting_weights(learner.parameters(), job.recipe.model, {}, 0, {});
  const auto weights = [&] {
    std::vector<Tensor> parts;
    for (const StoredTensor& tensor : stored_tensors(learner.parameters()))
      parts.push_back(download(tensor.value).flatten());
    return at::cat(parts);
  };
  const Tensor before = weights();
  const ImageSource source(job.training().images, job.recipe);
  const auto loader = training_loader(source, learner.model(), 0, plan);
  for (int step = 1; step <= steps; ++step) {
    learner.begin_step();
    for_each_micro_batch(*loader, job.recipe.batch, plan.micro_batch,
                         [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
    learner.update(learner.end_step(), job.recipe.lr, step);
  }
  return weights() - before;
}

TEST(Learner, EveryPlanGivesTheSameUpdate) {
  for (const Norm norm : {Norm::frozen, Norm::group}) {
    Job job = tiny_job(lite(), 1);
    job.recipe.model.norm = norm;
    job.recipe.lr = 1;  // so that the update is not lost in the weights' own rounding
    const Tensor whole = update_under(job, {.micro_batch = 4});
    for (const Plan& plan :
         std::vector<Plan>{{.workers = 0, .micro_batch = 1},
                           {.workers = 5, .micro_batch = 3, .execution = {Kernels::tuned, Recompute::early}},
                           {.micro_batch = 2, .execution = {Kernels::tuned, Recompute::stages}},
                           {.micro_batch = 4, .execution = {Kernels::reference}},
                           {.device = "sim:0", .micro_batch = 2, .execution = {Kernels::tuned, Recompute::blocks}}}) {
      EXPECT_LT(relative_error(update_under(job, plan), whole), 1e-3) << describe(plan);
    }
  }
}

TEST(Learner, ImagesWithNoObjectsTrain) {
  Dataset empty = tiny_dataset();
  for (LabelledImage& image : empty.splits[0].images) image.objects.clear();
  Job job = tiny_job(lite(), 1);
  job.dataset = &empty;
  const auto change = update_under(job, {.micro_batch = 4}).norm().item<double>();
  EXPECT_TRUE(change > 0 && std::isfinite(change));
}

TEST(Optimizer, FusedEqualsPlainAndBiasesDoNotDecay) {
  for (const auto& [kind, nesterov] :
       {std::pair{OptimizerKind::sgd, false}, {OptimizerKind::sgd, true}, {OptimizerKind::adamw, false}}) {
    const Tensor gradients = at::randn({5, 4, 8, 3, 3});
    const auto after = [&](Kernels kernels) {
      Parameters store;
      const Parameter* weight = store.add({.name = "weight", .shape = {4, 8, 3, 3}});
      const Parameter* bias = store.add({.name = "bias", .shape = {4}, .role = Role::undecayed});
      store.allocate(at::kCPU, kernels);
      store.values().fill_(1);
      Optimizer optimizer(store, kind, kernels, {.sgd = {.nesterov = nesterov}});
      for (int step = 0; step < 5; ++step) {
        store.gradients().zero_();
        weight->value.grad().copy_(gradients[step]);
        optimizer.update(0.1, 3, step + 1);
      }
      EXPECT_TRUE(bias->value.eq(1).all().item<bool>());
      return weight->value.detach() - 1;
    };
    EXPECT_LT(relative_error(after(Kernels::tuned), after(Kernels::reference)), 1e-5);
  }
}

TEST(Optimizer, EachGroupLearnsAtItsOwnRate) {
  for (const Kernels kernels : {Kernels::tuned, Kernels::reference}) {
    Parameters store;
    for (const char* name : {"body.a", "head.a", "body.late.a", "body.b"}) {
      store.add({.name = name, .shape = {3}});
      store.add({.name = name + std::string(".bias"), .shape = {3}, .role = Role::undecayed});
    }
    store.allocate(at::kCPU, kernels);
    Optimizer optimizer(store, OptimizerKind::sgd, kernels, {.groups = {{"body.late.", 0.5}, {"body.", 0.25}}});
    store.gradients().fill_(1);
    optimizer.update(2, 1, 1);
    std::vector<float> steps;
    for (const Parameter& parameter : store.all()) steps.push_back(-parameter.value.mean().item<float>());
    EXPECT_EQ(steps, (std::vector<float>{0.5, 0.5, 2, 2, 1, 1, 0.5, 0.5}));
  }
}

TEST(Backbone, TellsItsLevelsAndFreezesWhateverItsNorm) {
  for (const Norm norm : {Norm::frozen, Norm::group}) {
    for (const size_t frozen_stages : {0, 2}) {
      Parameters store;
      const auto backbone = make_resnet(store, {18, norm, frozen_stages});
      store.allocate(at::kCPU, Kernels::tuned);
      store.allocate_gradients();
      const ImageBatch images{at::empty({1, 64, 96, 3}, at::kByte).zero_(), upload<float>({96, 64}, at::kCPU, {1, 2})};
      const std::vector<Tensor> maps = backbone->features(images, {}, 0);
      ASSERT_EQ(backbone->levels().size(), 4);
      for (size_t i = 0; i < maps.size(); ++i) {
        const auto [channels, stride, frozen] = backbone->levels()[i];
        EXPECT_EQ(maps[i].sizes().vec(), (std::vector<int64_t>{1, channels, 64 / stride, 96 / stride}));
        EXPECT_EQ(frozen, i < frozen_stages);
        EXPECT_EQ(maps[i].requires_grad(), !frozen);
      }
    }
  }
}

TEST(Catalog, ParameterCountsAreTorchvisions) {
  EXPECT_EQ(parameter_count(*find_spec("faster-rcnn-r50"), 90), 41'755'286);
  const int64_t bottleneck = 1024 * 256 + 9 * 256 * 256 + 256 * 1024;
  EXPECT_EQ(parameter_count(*find_spec("faster-rcnn-r101"), 90), 41'755'286 + 17 * bottleneck);
}

TEST(SecondDevice, RefusesHostTensors) {
  EXPECT_THROW(at::randn({2}).to(Device("sim:0")) + at::randn({2}), c10::Error);
}

TEST(SecondDevice, TrainsAndEvaluatesAsTheHostDoes) {
  Job job = tiny_job(lite(), 2);
  const Finished host = finish(job);
  job.resources.device = "sim";
  const Finished other = finish(job);
  ASSERT_EQ(other.error_code(), "");
  EXPECT_EQ(other.outcome.state.plan.device, "sim:0");
  EXPECT_LT(update_error(job, other, host), 0.02);
  EXPECT_NEAR(other.outcome.peak_bytes, other.outcome.forecast.planned_bytes, 0.15 * other.outcome.peak_bytes);

  const TrainedModel model(other.files.best(), job.resources, {});
  const Split& split = *job.validation();
  const Metrics metrics =
      evaluate_split(model, job.recipe.model.classes, split, job.recipe.model.classes, {}).evaluation().main();
  EXPECT_GT(metrics.detections, 0);
  EXPECT_NEAR(metrics.highest_score.value(), host.outcome.details["bbox"]["highest_score"].get<double>(), 1e-3);
}

}  // namespace
}  // namespace lanner
