// Crops of new pictures, and the teacher's features that come with them.

#include "lanner/train/teacher.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cosine_similarity.h>
#include <opencv2/core.hpp>

#include "jobs.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/train/trainer.h"
#include "simulated_device.h"

namespace lanner {
namespace {

class Taught : public testing::Test {
 protected:
  Taught() {
    const ModelSpec& spec = encoder_spec(Task::boxes);
    const ModelDescription description{.name = spec.name, .classes = job.dataset->classes, .size = spec.size};
    const auto model = spec.build(description);
    model->parameters().allocate(at::kCPU, Kernels::tuned);
    load_starting_weights(model->parameters(), description, {}, 0, {});
    save_weights(job.teacher_file = folder.files.best(), stored_tensors(model->parameters()), description);
    job.recipe.teacher = job.teacher_file;
    job.recipe.model.norm_group = 2;
    job.controls.eval_every = Interval();
  }

  Finished folder;
  Job job = tiny_job(*find_spec("live"), 3, OptimizerKind::muon);
};

/// [rows, columns, channels]
Tensor tokens_in(const Sample& sample) { return upload_images({&sample, 1}, at::kCPU).features[0].to(at::kFloat); }

TEST_F(Taught, FeaturesFollowThePixelsOfACrop) {
  const Observer observer;
  const PlannedLearner fit =
      fit_plan(job, measure_hardware(job.resources, observer), {}, [](const Learner&) {}, observer);
  Trainer trainer(job, observer, fit);
  fit.samples->prepare(trainer.run, trainer.recoveries, 0);
  const Composition whole = plain_view(job.training().images[0], job.recipe.model.size);
  const auto moved = [&](const Affine& map) {
    Composition crop = whole;
    crop.pieces[0].placement.canvas_from_image = map * whole.pieces[0].placement.canvas_from_image;
    Sample sample = fit.samples->read(crop);
    const ImageFile* reading = nullptr;
    EXPECT_LE(cv::norm(sample.pixels, paint(crop, {}, reading), cv::NORM_INF), 1);
    return tokens_in(sample);
  };
  const Tensor plain = moved({});
  EXPECT_GT(relative_error(plain.flip(1), plain), 0.1);
  EXPECT_LT(relative_error(moved({-1, 1, 64}), plain.flip(1)), 1e-3);
  // Half a token to the right, and two up: the last two rows show no picture.
  const Tensor shifted = moved({1, 1, 8, -32});
  const Tensor between = (plain.slice(1, 0, 3) + plain.slice(1, 1)) / 2;
  EXPECT_LT(relative_error(shifted.slice(0, 0, 2).slice(1, 1), between.slice(0, 2)), 2e-3);
  EXPECT_EQ(shifted.slice(0, 2).abs().max().item<float>(), 0);
}

TEST_F(Taught, EveryPlanAndDeviceGivesTheSameLoss) {
  job.recipe.length = {1};
  job.recipe.optimizer = OptimizerKind::sgd;
  job.recipe.model.size = job.recipe.model.size.with_sides({96, 96});
  job.recipe.augmentations.mosaic = job.recipe.augmentations.rotate = true;
  const Finished whole = finish(job);
  ASSERT_EQ(whole.error_code(), "");
  const double loss = whole.outcome.state.log.back().at("loss_teaching");
  EXPECT_GT(loss, 0);
  job.resources.micro_batch = 2;
  job.resources.device = "sim:0";
  job.resources.precision = Precision::fp32;
  EXPECT_NEAR(finish(job).outcome.state.log.back().at("loss_teaching") / loss, 1, 1e-4);
}

TEST(CosineGaps, AgreeWithAutogradAndLeaveOutCellsWithNoTeacher) {
  const Tensor guesses = at::randn({6, 40}).requires_grad_();
  const Tensor wanted = at::randn({6, 40}).mul(5);
  wanted[2].zero_();
  const Tensor weights = at::randn({6});
  const Tensor plain = (1 - at::cosine_similarity(guesses, wanted, 1)) * wanted.abs().sum(1).gt(0);
  plain.backward(weights);
  const Tensor gradient = std::exchange(guesses.mutable_grad(), {});
  const Tensor own = cosine_gaps(guesses, wanted).squeeze(1);
  own.backward(weights);
  EXPECT_LT(relative_error(own, plain), 1e-3);
  EXPECT_LT(relative_error(guesses.grad(), gradient), 1e-3);
}

}  // namespace
}  // namespace lanner
