#include "lanner/labelling/drafter.h"

#include <ATen/ops/from_blob.h>

#include "lanner/dataset/stacked_classes.h"
#include "lanner/dataset/training_data.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/thresholds.h"
#include "lanner/models/weights/weights.h"
#include "lanner/predictions/drafted_labels.h"
#include "lanner/recipe/default_model.h"
#include "lanner/recipe/defaults.h"
#include "lanner/train/trainer.h"
#include "lanner/train/view_recipe.h"
#include "lanner/train/view_source.h"

namespace lanner {
namespace {

constexpr double usual_draft_threshold = 0.55;
constexpr int views_of_a_picture = 4;
constexpr int64_t fewest_steps_in_a_round = 120;

/// Tensors on the host, by name.
using Lessons = std::map<std::string, Tensor>;

Job drafting_job(const Dataset& dataset, const LabelOptions& options, int earlier_side, const Observer& observer) {
  // A time limit is what allows features in 8 bits.
  TrainOptions training{.recipe = {.model = encoder_spec(task_of(dataset)).name,
                                   .weights = options.weights,
                                   .batch = 8,
                                   .seed = options.seed,
                                   .length = Span{600, Span::Unit::seconds},
                                   .average = false,
                                   .views = views_of_a_picture,
                                   .head_width = 64,
                                   .tile = 0},
                        .resources = options.resources,
                        .eval_every = Span()};
  StartingPoint start(training, observer);
  Job job = job_for(training, start, dataset, {});
  start.add_to(job, observer);
  // Any other size needs every picture's features anew.
  constexpr int greatest_side = 576;
  const int wanted = std::min(greatest_side, long_side_for_objects(job));
  const int side = 4 * std::abs(wanted - earlier_side) <= wanted ? earlier_side : wanted;
  job.recipe.model.size = job.recipe.model.size.with_sides({side, side});
  return job;
}

bool has_same_points(const Class& one, const Class& other) {
  return (one.skeleton ? one.skeleton->size() : 0) == (other.skeleton ? other.skeleton->size() : 0);
}

Dataset for_its_task(Dataset dataset) {
  keep_task(dataset, task_of(dataset));
  return dataset;
}

}  // namespace

double draft_threshold(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found) {
  std::vector<std::pair<float, int>> savings;  // by score
  double objects = 0;
  for (size_t index = 0; index < images.size(); ++index) {
    std::vector<Instance> open = images[index].objects;
    objects += static_cast<double>(open.size());
    for (const Instance& one : found[index]) {
      const auto overlap = [&](const Instance& object) { return iou(one, object); };
      const auto best = std::ranges::max_element(open, {}, overlap);
      const float shared = best != open.end() ? overlap(*best) : 0;
      // Moving a box is as much work as drawing it.
      savings.emplace_back(one.score, shared < 0.5F                          ? -1
                                      : shared < 0.7F                        ? 0
                                      : best->class_index == one.class_index ? 3
                                                                             : 2);
      if (shared >= 0.5F) open.erase(best);
    }
  }
  std::ranges::sort(savings, std::greater());
  double threshold = 0.8;
  for (int sum = 0, most = 0; const auto& [score, saving] : savings) {
    sum += saving;
    if (sum <= most) continue;
    most = sum;
    threshold = score;
  }
  constexpr double objects_for_half = 30;
  return std::lerp(usual_draft_threshold, std::clamp(threshold, 0.2, 0.8), objects / (objects + objects_for_half));
}

struct Drafter::Parts {
  /// What passes from one model to the next.
  struct Heritage {
    Lessons lessons;
    int side = 0;
    int64_t steps = 0;
    double threshold = usual_draft_threshold;
    bool has_learned = false;
  };

  Parts(Dataset first, const LabelOptions& options, Heritage earlier, const Observer& listener)
      : observer{.diagnostic = listener.diagnostic, .stop_requested = listener.stop_requested},
        heritage(std::move(earlier)),
        task(task_of(first)),
        dataset(for_its_task(std::move(first))),
        job(drafting_job(dataset, options, heritage.side, listener)),
        fit(fit_plan(
            job, measure_hardware(job.resources, observer), {}, [&](const Learner& learner) { start(learner); },
            observer)),
        trainer(job, observer, fit),
        finished(recipe.spec->build(recipe.model)) {
    finished->parameters().allocate(Device(fit.plan.device), fit.plan.execution.kernels);
    finished->parameters().values().copy_(fit.learner->parameters().values());
    heritage.side = recipe.model.size.long_side;
  }

  void start(const Learner& learner) {
    load_starting_weights(learner.parameters(), job.recipe.model, job.weights_file, job.recipe.seed, {});
    const at::NoGradGuard no_gradients;
    for (const Parameter& own : learner.parameters().all()) {
      const auto found = heritage.lessons.find(own.name);
      if (found != heritage.lessons.end() && found->second.sizes() == own.value.sizes()) {
        own.value.copy_(found->second);
      } else if (own.trained()) {
        heritage.has_learned = false;
      }
    }
  }

  Heritage bequeath() {
    heritage.lessons.clear();
    for (const Parameter& own : finished->parameters().all()) {
      if (own.role < Role::frozen) heritage.lessons[own.name] = download(own.value.detach()).clone();
    }
    return std::move(heritage);
  }

  void store(const Composition& view) {
    features.keep(view, ViewUse::training);
    const ViewFeatures::Finding finding = features.look(view, ViewUse::training);
    trainer.stepper.drop_loader();
    trainer.recoveries.within_memory("computing features", [&] { features.store(finding); });
  }

  /// With the network's own scores. `appearance` gets the mean of the picture's features.
  std::vector<Instance> detect(const LabelledImage& image, double least_score, cv::Mat* appearance = nullptr) {
    const Composition view = plain_view(image, recipe.model.size);
    if (!views_stored.contains(image.content_hash)) store(view);
    views_stored.try_emplace(image.content_hash, 1);
    std::vector<Instance> found;
    trainer.recoveries.within_memory("detection", [&] {
      const auto sample = std::make_shared<Sample>(features.whole_sample(view, ViewUse::training));
      if (sample->unreadable) return;
      sample->finish_now();
      if (appearance != nullptr) *appearance = mean_of(sample->features);
      const auto loader = [&](std::span<const ImageFile* const> /*files*/, const Plan& plan) {
        return std::make_unique<Loader>(
            [left = sample]() mutable -> std::optional<Loader::Request> {
              if (!left) return std::nullopt;
              return Loader::Request{0, 0, [own = std::exchange(left, nullptr)] { return std::move(*own); }};
            },
            limits_of(plan));
      };
      const Inference inference{*finished, recipe.model, trainer.run.state.plan, {.min_score = least_score},
                                task,      loader};
      found = detect_images(inference, std::array{&image.file}, {})[0];
    });
    return found;
  }

  cv::Mat mean_of(const cv::Mat& tokens) const {
    const int64_t channels = fit.samples->feature_channels(*finished);
    const Tensor mean =
        at::from_blob(tokens.data, {static_cast<int64_t>(tokens.total()) / channels, channels}, at::kHalf)
            .mean(0, false, at::kFloat);
    return cv::Mat(1, static_cast<int>(channels), CV_32F, mean.data_ptr()).clone();
  }

  int64_t enough_steps() const { return std::clamp<int64_t>(40 * std::ssize(images), 600, 8000); }

  Observer observer;  ///< it shows no progress, which only a download is worth
  Heritage heritage;
  Task task;
  Dataset dataset;
  Job job;
  Recipe recipe = job.recipe;
  std::vector<LabelledImage> images;  ///< before the loader that reads them
  PlannedLearner fit;
  Trainer trainer;
  ViewSource& samples = dynamic_cast<ViewSource&>(*fit.samples);
  ViewFeatures& features = samples.features();
  std::unique_ptr<Detector> finished;    ///< as the last round left it
  std::map<uint64_t, int> views_stored;  ///< by a picture's content
};

Drafter::Drafter(Dataset first, const LabelOptions& options, std::unique_ptr<Drafter> earlier,
                 const Observer& observer) {
  Parts::Heritage heritage = earlier ? earlier->parts_->bequeath() : Parts::Heritage();
  earlier.reset();  // there is one budget at a time
  parts_ = std::make_unique<Parts>(std::move(first), options, std::move(heritage), observer);
}

Drafter::~Drafter() = default;

bool Drafter::suits(const Dataset& dataset) const {
  const Dataset& own = parts_->dataset;
  return std::ranges::equal(own.classes, dataset.classes, has_same_points) && task_of(dataset) == parts_->task &&
         dataset.splits[0].images.size() < 3 * own.splits[0].images.size();
}

bool Drafter::has_features(const LabelledImage& image, bool to_learn) const {
  const auto found = parts_->views_stored.find(image.content_hash);
  return found != parts_->views_stored.end() && (!to_learn || found->second == views_of_a_picture);
}

void Drafter::compute_features(const LabelledImage& image) {
  int& stored = parts_->views_stored[image.content_hash];
  parts_->store(view_of(image, stored, {&image, 1}, parts_->recipe));
  ++stored;
}

void Drafter::learn(std::vector<LabelledImage> images, double seconds, const std::function<bool()>& meanwhile) {
  Parts& own = *parts_;
  own.trainer.stepper.drop_loader();
  Dataset lesson{.classes = own.dataset.classes, .splits = {{"train", std::move(images)}}};
  keep_task(lesson, own.task);
  own.recipe.model.stacked_classes = stacked_classes(lesson.splits[0], own.recipe.model.crossing);
  own.recipe.model.detection_limit = detection_limit_for({lesson.splits.data()});
  own.images = std::move(lesson.splits[0].images);
  own.samples.draw_from(own.images, own.recipe);

  // A model that has learned enough of the rest takes in the new pictures gently.
  RunState& state = own.trainer.run.state;
  const int64_t steps = std::max(fewest_steps_in_a_round, own.enough_steps() - own.heritage.steps);
  state.rate_scale = wants_more() ? 1 : 0.5;
  state.origin = state.now;
  const Stopwatch watch;
  for (state.progress = 0; state.progress < 1;) {
    if (const auto objection = own.trainer.step().objection; objection && state.guard.has_diverged())
      fail(Failure::diverged, "diverged", "the drafting model diverged: " + *objection, "give --precision fp32");
    ++own.heritage.steps;
    const auto done = static_cast<double>(++state.now.step - state.origin.step);
    state.progress = std::min(1.0, std::max(done / static_cast<double>(steps), watch.seconds() / seconds));
    if (!meanwhile()) return;
  }
  own.trainer.stepper.drop_loader();
  own.finished->parameters().values().copy_(own.fit.learner->parameters().values());
  own.heritage.has_learned = true;
}

bool Drafter::wants_more() const { return !has_learned() || parts_->heritage.steps < parts_->enough_steps(); }

bool Drafter::has_learned() const { return parts_->heritage.has_learned; }

Metrics Drafter::judge(std::vector<LabelledImage> images) {
  Parts& own = *parts_;
  Dataset judged{.classes = own.dataset.classes, .splits = {{"val", std::move(images)}}};
  keep_task(judged, own.task);
  const Split& split = judged.splits[0];
  Evaluator evaluator(own.recipe.model, judged.classes, split, judged.classes);
  std::vector<std::vector<Instance>> rows;
  for (const LabelledImage& image : split.images) {
    std::vector<Instance>& found = rows.emplace_back(own.detect(image, 0.02));
    evaluator.add(rows.size() - 1, found);
    keep_rows(found, row_rule(own.recipe.model));
  }
  own.heritage.threshold = draft_threshold(split.images, rows);
  return evaluator.evaluation().main();
}

Drafted Drafter::draft(const LabelledImage& image) {
  Parts& own = *parts_;
  const double threshold = own.heritage.threshold;
  Drafted drafted;
  std::vector<Instance> found = own.detect(image, threshold / 2, &drafted.appearance);
  keep_rows(found, row_rule(own.recipe.model));
  drafted.doubt = doubt_of(found, std::vector(own.dataset.classes.size(), threshold));
  std::erase_if(found, [&](const Instance& one) { return one.score < threshold; });
  drafted.objects = drafted_objects(found, image.file.size);
  return drafted;
}

}  // namespace lanner
