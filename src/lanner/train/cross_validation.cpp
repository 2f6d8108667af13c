#include "lanner/train/cross_validation.h"

#include <fmt/format.h>

#include "lanner/inference/detection.h"
#include "lanner/metrics/coco.h"
#include "lanner/runtime/device.h"
#include "lanner/train/planner.h"
#include "lanner/train/run_state.h"

namespace lanner {
namespace {

class CrossValidation {
 public:
  CrossValidation(const Job& job, const Stopwatch& clock, const Observer& observer)
      : job_(job),
        recipe_(job.recipe),
        clock_(clock),
        observer_(observer),
        fit_(fit_plan(
            job, measure_hardware(job.resources, observer), {}, [&](const Learner& learner) { start(learner); },
            observer)),
        features_(job, fit_.learner->model(), fit_.plan) {}

  /// Every image's first view, and further rounds of views while they leave most of the time to training.
  void compute_features() {
    constexpr double share_of_the_time = 0.35;
    const Views& views = features_.views();
    const int64_t images = std::ssize(job_.training().images);
    const double deadline = share_of_the_time * recipe_.length.seconds;
    int64_t done = 0;
    for (double began = clock_.seconds(); done < views.count(); ++done) {
      stop_if_asked(observer_);
      if (done >= images && (clock_.seconds() > deadline || features_.refusal())) break;
      if (done >= images && done % images == 0 &&
          2 * clock_.seconds() - std::exchange(began, clock_.seconds()) > deadline)
        break;
      features_.keep(views.view(done), true);
      features_.adopt(features_.look(views.view(done), true));
      observer_.progress({"computing features", static_cast<double>(done % images + 1) / static_cast<double>(images),
                          fmt::format("{}/{}", done % images + 1, images)});
    }
    recipe_.views = static_cast<int>(done / images);
    if (const auto& refusal = features_.refusal()) {
      observer_.diagnostic(
          {.code = "features-not-stored",
           .severity = Severity::warning,
           .message =
               *refusal + ", so features are computed each time that they are needed, which is many times slower",
           .help = "free some space, raise LANNER_FEATURE_CACHE_LIMIT, or set LANNER_CACHE to another folder"});
    }
  }

  /// Gives the steps that it made.
  int64_t train_on(const std::vector<LabelledImage>& images, double seconds, const std::string& task) {
    constexpr int64_t fewest_steps = 20;
    Learner& learner = *fit_.learner;
    start(learner);
    features_.views() = Views(images, recipe_);
    const RecipeDefaults& usual = recipe_.spec->recipe;
    const double enough_steps = std::max(static_cast<double>(usual.fewest_steps),
                                         usual.epochs * static_cast<double>(images.size()) / recipe_.batch);
    const auto loader = training_loader(images, recipe_, learner.model(), 0, fit_.plan, false, &features_);
    const Stopwatch watch;
    Guard guard;
    int64_t step = 0;
    int64_t updates = 0;
    for (double progress = 0; progress < 1;) {
      stop_if_asked(observer_);
      learner.begin_step(fit_.plan.execution.precision == Precision::fp16 ? 256 : 1);
      for_each_micro_batch(
          *loader, recipe_.batch, fit_.plan.micro_batch,
          [&](auto samples) { learner.accumulate(samples, fit_.plan.execution); },
          [](const Sample& sample) { throw Error(sample.unreadable.value()); });
      const StepResult result = learner.end_step();
      if (const auto objection = guard.objection(result.loss, result.gradient_norm)) {
        guard.record_bad(step);
        if (guard.has_diverged())
          fail(Failure::diverged, "diverged", "the audit's model diverged: " + *objection,
               "give --precision fp32, or another --seed");
      } else {
        learner.update(result, recipe_.lr * rate_factor(recipe_, {}, {step}, progress), ++updates);
        guard.record_healthy(result.loss);
      }
      const auto steps = static_cast<double>(++step);
      progress = std::min(
          {1.0, steps / fewest_steps, std::max(steps / enough_steps, watch.seconds() / std::max(seconds, 1e-3))});
      observer_.progress({task, progress, fmt::format("step {}  loss {:.3f}", step, guard.recent_loss)});
    }
    return step;
  }

  std::vector<std::vector<Instance>> detect(std::span<const ImageFile* const> images) {
    const DetectOptions options{.on_unreadable = [](const ImageFile&, const Error& error) { throw Error(error); },
                                .detection_limit = detection_cap(truth_of(job_.training()))};
    Inference inference{fit_.learner->result(),
                        recipe_.model,
                        fit_.plan,
                        options,
                        Task::boxes,
                        std::bind_front(&ViewFeatures::validation_loader, &features_)};
    inference.plan.micro_batch = 1;  // as it was rehearsed
    return detect_images(inference, images, observer_);
  }

 private:
  void start(const Learner& learner) const {
    for (const StoredTensor& tensor : learner.state()) tensor.value.zero_();
    load_starting_weights(learner.parameters(), recipe_.model, job_.weights_file, recipe_.seed, {});
  }

  const Job& job_;
  Recipe recipe_;
  const Stopwatch& clock_;
  const Observer& observer_;
  PlannedLearner fit_;
  ViewFeatures features_;
};

HeldOut all_folds(const Job& job, std::span<const int> folds, const Stopwatch& clock, const Observer& observer) {
  CrossValidation work(job, clock, observer);
  work.compute_features();
  const std::vector<LabelledImage>& images = job.training().images;
  const int count = std::ranges::max(folds) + 1;
  HeldOut held_out{std::vector<std::vector<Instance>>(images.size()), INT64_MAX};
  double detecting_seconds = 0.02 * static_cast<double>(images.size()) / count;
  for (int fold = 0; fold < count; ++fold) {
    std::vector<LabelledImage> others;
    std::vector<const ImageFile*> own;
    for (size_t i = 0; i < images.size(); ++i)
      folds[i] == fold ? own.push_back(&images[i].file) : others.push_back(images[i]);
    const double seconds = (job.recipe.length.seconds - clock.seconds()) / (count - fold) - detecting_seconds;
    const int64_t steps = work.train_on(others, seconds, fmt::format("training fold {} of {}", fold + 1, count));
    held_out.fewest_steps = std::min(held_out.fewest_steps, steps);
    const Stopwatch watch;
    std::vector<std::vector<Instance>> found = work.detect(own);
    detecting_seconds = watch.seconds();
    for (size_t i = 0, next = 0; i < images.size(); ++i) {
      if (folds[i] == fold) held_out.found[i] = std::move(found[next++]);
    }
  }
  return held_out;
}

}  // namespace

HeldOut cross_validate(const Job& job, std::span<const int> folds, const Stopwatch& clock, const Observer& observer) {
  HeldOut held_out;
  if (has_memory_for([&] { held_out = all_folds(job, folds, clock, observer); })) return held_out;
  fail(Failure::machine, "out-of-memory", "the audit ran out of memory, though its plan had fitted",
       "free some memory, or give a smaller --size or --micro-batch; the features so far are kept");
}

}  // namespace lanner
