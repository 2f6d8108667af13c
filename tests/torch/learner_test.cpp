#include "lanner/train/learner.h"

#include <ATen/ops/cat.h>

#include "jobs.h"
#include "lanner/train/trained_model.h"
#include "simulated_device.h"

namespace lanner {
namespace {

const ModelEntry& lite() { return *find_model("faster-rcnn-lite"); }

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
  const auto loader = training_loader(job.training().images, job.recipe, learner.model(), 0, plan);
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
      Optimizer optimizer(store, kind, kernels, {.nesterov = nesterov});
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

TEST(Catalog, ParameterCountsAreTorchvisions) {
  EXPECT_EQ(parameter_count(*find_model("faster-rcnn-r50"), 90), 41'755'286);
  const int64_t bottleneck = 1024 * 256 + 9 * 256 * 256 + 256 * 1024;
  EXPECT_EQ(parameter_count(*find_model("faster-rcnn-r101"), 90), 41'755'286 + 17 * bottleneck);
}

TEST(SecondDevice, RefusesHostTensors) {
  EXPECT_THROW(at::randn({2}).to(Device("sim:0")) + at::randn({2}), c10::Error);
}

TEST(SecondDevice, AStepWaitsForItAtMostThreeTimes) {
  const Job job = tiny_job(lite(), 1);
  const Plan plan{.device = "sim:0", .micro_batch = 4};
  Learner learner(job.recipe, Device(plan.device), Kernels::tuned);
  const auto loader = training_loader(job.training().images, job.recipe, learner.model(), 0, plan);
  simulated::synchronisations = 0;
  learner.begin_step();
  for_each_micro_batch(*loader, 4, 4, [&](auto samples) { learner.accumulate(samples, plan.execution); }, {});
  learner.update(learner.end_step(), 0.1, 1);
  EXPECT_EQ(simulated::synchronisations, 3);
}

TEST(SecondDevice, TrainsAndEvaluatesAsTheHostDoes) {
  Job job = tiny_job(lite(), 2);
  const Finished host = finish(job);
  job.resources.device = "sim";
  const Finished other = finish(job);
  ASSERT_EQ(other.error_code(), "");
  EXPECT_EQ(other.outcome.state.plan.device, "sim:0");
  EXPECT_LT(relative_error(other.weights(), host.weights()), 1e-5);
  EXPECT_NEAR(other.outcome.peak_bytes, other.outcome.forecast.planned_bytes, 0.15 * other.outcome.peak_bytes);

  const TrainedModel model(other.files.best(), job.resources, {});
  const Split& split = *job.validation();
  Metrics metrics;
  model.use({{&split.images[0].file}}, {}, [&](const Inference& inference) {
    metrics = evaluate_split(inference, split, job.recipe.model.classes, {});
  });
  EXPECT_GT(metrics.detections, 0);
  EXPECT_NEAR(metrics.highest_score.value(), host.outcome.details["bbox"]["highest_score"].get<double>(), 1e-3);
}

}  // namespace
}  // namespace lanner
