#include "lanner/train/cross_validation.h"

#include <fmt/format.h>

#include "lanner/inference/detection.h"
#include "lanner/metrics/coco.h"
#include "lanner/train/label_classifier.h"
#include "lanner/train/trainer.h"
#include "lanner/train/view_source.h"

namespace lanner {
namespace {

/// With fewer steps, a judge's scores do not tell right labels from wrong ones.
constexpr int64_t steps_to_learn = 200;
/// Work that has begun goes on while it can still make these, so that a passing load on the machine does not undo it.
constexpr int64_t steps_to_go_on = 120;
constexpr int64_t trial_images = 8;
constexpr int64_t trial_steps = 6;

/// How long one of some like pieces of work takes.
struct MeanTime {
  double seconds = 0;
  int64_t count = 0;

  void add(const Stopwatch& watch, int64_t pieces = 1) {
    seconds += watch.seconds();
    count += pieces;
  }
  double of(int64_t pieces) const {
    return count > 0 ? seconds * static_cast<double>(pieces) / static_cast<double>(count) : 0;
  }
};

class CrossValidation {
 public:
  CrossValidation(const Job& job, int fold_count, const Stopwatch& clock, const Observer& observer,
                  const std::function<void(const LeastTime&)>& refuse)
      : job_(job),
        recipe_(job.recipe),
        clock_(clock),
        observer_(observer),
        refuse_(refuse),
        fit_(fit_plan(
            job, measure_hardware(job.resources, observer), {}, [&](const Learner& learner) { start(learner); },
            observer)),
        trainer_(job, observer, fit_),
        images_(std::ssize(job.training().images)),
        fold_count_(fold_count),
        folds_left_(fold_count),
        undetected_(images_) {}

  /// Times each kind of work on a few images, and the features on some that the cache lacks.
  void time_the_work() {
    std::vector<const ImageFile*> files;
    while (views_done_ < images_ && encoding_.count < trial_images) {
      if (views_done_ < trial_images) files.push_back(&features_.views().view(views_done_).pieces[0].image->file);
      compute_next_view();
    }
    features_.views().use_first(views_done_);
    trainer_.run.state.rate_scale = 0;
    for (int64_t step = 0; step < trial_steps; ++step) {
      if (step == 2) stepping_ = {};  // the first ones are slow
      take_step();
    }
    detect(files, {});
    LabelClassifier trial(class_count(), 1);
    for (int64_t index = 0; index < std::ssize(files); ++index) {
      show(*features_.views().view(index).pieces[0].image,
           [&](const LabelledImage& image, const Sample& view) { trial.learn(image, view, 0); });
    }
    start_seconds_ = clock_.seconds();
    require_time_for(steps_to_learn);
  }

  /// Every image's first view, and further rounds of views while they leave most of the time to training.
  void compute_features() {
    constexpr double share_of_the_time = 0.35;
    const double limit = recipe_.length.seconds;
    const double deadline = std::min(share_of_the_time * limit,
                                     limit - stepping_.of(2 * fold_count_ * steps_to_learn) - detecting_.of(images_));
    for (double began = start_seconds_; views_done_ < features_.views().count();) {
      if (views_done_ >= images_ && (clock_.seconds() > deadline || features_.refusal())) break;
      if (views_done_ >= images_ && views_done_ % images_ == 0 &&
          2 * clock_.seconds() - std::exchange(began, clock_.seconds()) > deadline)
        break;
      const int64_t done = views_done_ % images_ + 1;
      compute_next_view();
      require_time_for(steps_to_go_on);
      observer_.progress({"computing features", static_cast<double>(done) / static_cast<double>(images_),
                          fmt::format("{}/{}", done, images_)});
    }
    recipe_.views = static_cast<int>(views_done_ / images_);
    if (const auto& refusal = features_.refusal()) {
      observer_.diagnostic(
          {.code = "features-not-stored",
           .severity = Severity::warning,
           .message =
               *refusal + ", so features are computed each time that they are needed, which is many times slower",
           .help = "free some space, raise LANNER_FEATURE_CACHE_LIMIT, or set LANNER_CACHE to another folder"});
    }
  }

  std::vector<std::vector<RivalClass>> classify_labels(std::span<const int> folds) {
    LabelClassifier classifier(class_count(), fold_count_);
    for (const auto pass : {&LabelClassifier::learn, &LabelClassifier::judge}) {
      for (size_t i = 0; i < folds.size(); ++i) {
        show(job_.training().images[i],
             [&](const LabelledImage& image, const Sample& view) { (classifier.*pass)(image, view, folds[i]); });
        observer_.progress(
            {"comparing labels", 1 - static_cast<double>(--unshown_) / static_cast<double>(2 * images_)});
      }
    }
    return classifier.rivals();
  }

  /// Trains the next fold's model in its share of the time that is left. Gives the steps that it made.
  int64_t train_on(const std::vector<LabelledImage>& images) {
    const std::string task = fmt::format("training fold {} of {}", fold_count_ - folds_left_ + 1, fold_count_);
    start(*fit_.learner);
    samples_.draw_from(images, recipe_);
    const RecipeDefaults& usual = recipe_.spec->recipe;
    const double enough_steps = std::max(static_cast<double>(usual.fewest_steps),
                                         usual.epochs * static_cast<double>(images.size()) / recipe_.batch);
    // A model that has learned has other boxes to weigh, and its images may be larger than those that were timed.
    const double seconds =
        (recipe_.length.seconds - clock_.seconds() - 1.5 * detecting_.of(undetected_)) / folds_left_ - stepping_.of(1);
    const Stopwatch watch;
    RunState& state = trainer_.run.state = {.plan = trainer_.run.state.plan};
    while (state.progress < 1) {
      take_step();
      const int64_t step = state.now.step;
      const auto steps = static_cast<double>(step);
      if (step < steps_to_go_on) require_time_for(steps_to_go_on, step);
      state.progress = std::min(
          {1.0, steps / steps_to_go_on, std::max(steps / enough_steps, watch.seconds() / std::max(seconds, 1e-3))});
      observer_.progress({task, state.progress, fmt::format("step {}  loss {:.3f}", step, state.guard.recent_loss)});
    }
    --folds_left_;
    return state.now.step;
  }

  /// By the model that was trained last.
  std::vector<std::vector<Instance>> judge(std::span<const ImageFile* const> images) {
    undetected_ -= std::ssize(images);
    return detect(images, observer_);
  }

 private:
  void start(const Learner& learner) const {
    for (const StoredTensor& tensor : learner.state()) tensor.value.zero_();
    load_starting_weights(learner.parameters(), recipe_.model, job_.weights_file, recipe_.seed, {});
  }

  void compute_next_view() {
    stop_if_asked(observer_);
    const Stopwatch watch;
    const Composition view = features_.views().view(views_done_++);
    features_.keep(view, ViewUse::training);
    const ViewFeatures::Finding finding = features_.look(view, ViewUse::training);
    trainer_.recoveries.within_memory("computing features", [&] { features_.store(finding); });
    // An audit that ended early has left the features of the first images, which say nothing of the others.
    if (finding.name.empty() || encoding_.count > 0) encoding_.add(watch);
  }

  int class_count() const { return static_cast<int>(recipe_.model.classes.size()); }

  /// Gives `use` the image's first view.
  void show(const LabelledImage& image, const std::function<void(const LabelledImage&, const Sample&)>& use) {
    stop_if_asked(observer_);
    const Stopwatch watch;
    trainer_.recoveries.within_memory("comparing labels", [&] {
      Sample view = features_.whole_sample(plain_view(image, recipe_.model.size), ViewUse::training);
      if (view.unreadable) throw Error(*view.unreadable);
      view.finish_now();
      use(image, view);
    });
    showing_.add(watch);
  }

  void take_step() {
    const Stopwatch watch;
    if (const auto objection = trainer_.step().objection; objection && trainer_.run.state.guard.has_diverged())
      fail(Failure::diverged, "diverged", "the audit's model diverged: " + *objection,
           "give --precision fp32, or another --seed");
    ++trainer_.run.state.now.step;
    stepping_.add(watch);
  }

  std::vector<std::vector<Instance>> detect(std::span<const ImageFile* const> images, const Observer& observer) {
    const PredictorOptions options{.on_unreadable = [](const ImageFile&, const Error& error) { throw Error(error); },
                                   .detection_limit = detection_cap(truth_of(job_.training()))};
    trainer_.stepper.drop_loader();
    const Stopwatch watch;
    std::vector<std::vector<Instance>> found;
    trainer_.recoveries.within_memory("detection", [&] {
      Inference inference{fit_.learner->result(),
                          recipe_.model,
                          trainer_.run.state.plan,
                          options,
                          Task::boxes,
                          std::bind_front(&SampleSource::validation_loader, &samples_)};
      inference.plan.micro_batch = 1;  // as it was rehearsed
      found = detect_images(inference, images, observer);
    });
    detecting_.add(watch, std::ssize(images));
    return found;
  }

  /// Refuses unless each fold that is left can make so many steps, of which the present one has `made` some.
  void require_time_for(int64_t steps, int64_t made = 0) const {
    const double features = encoding_.of(std::max<int64_t>(0, images_ - views_done_));
    if (clock_.seconds() + features + stepping_.of(folds_left_ * steps - made) + detecting_.of(undetected_) +
            showing_.of(unshown_) <=
        recipe_.length.seconds)
      return;
    refuse_({.steps = steps_to_learn,
             .start_seconds = start_seconds_,
             .uncached_feature_seconds = features,
             .all_feature_seconds =
                 encoding_.count > 0 ? encoding_.of(images_) : fit_.forecast.encoding_seconds / job_.recipe.views,
             .training_seconds = stepping_.of(fold_count_ * steps_to_learn),
             .detecting_seconds = detecting_.of(images_) + showing_.of(2 * images_)});
  }

  const Job& job_;
  Recipe recipe_;
  const Stopwatch& clock_;
  const Observer& observer_;
  const std::function<void(const LeastTime&)>& refuse_;
  PlannedLearner fit_;
  Trainer trainer_;
  ViewSource& samples_ = dynamic_cast<ViewSource&>(*fit_.samples);
  ViewFeatures& features_ = samples_.features();
  int64_t images_;
  int fold_count_;
  int folds_left_;
  int64_t undetected_;
  int64_t unshown_ = 2 * images_;
  int64_t views_done_ = 0;
  double start_seconds_ = 0;
  MeanTime encoding_;
  MeanTime stepping_;
  MeanTime detecting_;
  MeanTime showing_;
};

}  // namespace

double LeastTime::seconds_for(const Job& job, const Job& measured) const {
  const SizeRule size = job.recipe.model.size;
  const SizeRule own = measured.recipe.model.size;
  if (size == own) return start_seconds + uncached_feature_seconds + training_seconds + detecting_seconds;
  const auto crop_pixels = [](const Job& one) { return CropShapes(one.training().images, one.recipe).mean_pixels(); };
  return start_seconds + std::pow(1.0 * size.long_side / own.long_side, 2) * (all_feature_seconds + detecting_seconds) +
         crop_pixels(job) / crop_pixels(measured) * training_seconds;
}

HeldOut cross_validate(const Job& job, std::span<const int> folds, const Stopwatch& clock, const Observer& observer,
                       const std::function<void(const LeastTime&)>& refuse) {
  const int count = std::ranges::max(folds) + 1;
  std::vector<LabelledImage> others;  // before the loader that reads them
  CrossValidation work(job, count, clock, observer, refuse);
  work.time_the_work();
  work.compute_features();
  const std::vector<LabelledImage>& images = job.training().images;
  HeldOut held_out{std::vector<std::vector<Instance>>(images.size()), work.classify_labels(folds), INT64_MAX};
  for (int fold = 0; fold < count; ++fold) {
    others.clear();
    std::vector<const ImageFile*> own;
    for (size_t i = 0; i < images.size(); ++i)
      folds[i] == fold ? own.push_back(&images[i].file) : others.push_back(images[i]);
    held_out.fewest_steps = std::min(held_out.fewest_steps, work.train_on(others));
    std::vector<std::vector<Instance>> found = work.judge(own);
    for (size_t i = 0, next = 0; i < images.size(); ++i) {
      if (folds[i] == fold) held_out.found[i] = std::move(found[next++]);
    }
  }
  return held_out;
}

}  // namespace lanner
