#include "lanner/recipe/defaults.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/input/text.h"
#include "lanner/dataset/stacked_classes.h"
#include "lanner/dataset/training_data.h"
#include "lanner/inference/evaluation.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/trained_model.h"
#include "lanner/options/recipe_file.h"
#include "lanner/recipe/default_model.h"
#include "lanner/train/crop_shapes.h"
#include "lanner/train/mirroring.h"
#include "lanner/train/pupil_recipe.h"
#include "lanner/train/view_recipe.h"

namespace lanner {
namespace {

/// What `auto` tries first.
std::string best_start(const ModelSpec& spec, const Observer& observer) {
  if (!spec.weights.empty()) return std::string(spec.weights[0].name);
  observer.diagnostic({.code = "from-scratch",
                       .severity = Severity::note,
                       .message = fmt::format("{} has no published weights, so it starts from scratch", spec.name)});
  return "none";
}

void require_published(const ModelSpec& spec, const std::string& name) {
  const PublishedWeights* others = any_weights_called(name);
  if (others == nullptr || spec.find_weights(name) != nullptr) return;
  const auto have_them = model_names([&](const ModelSpec& other) { return other.find_weights(name) != nullptr; });
  fail(Failure::usage, "not-supported",
       fmt::format("there are no {} weights to download for {}", others->title, spec.name),
       fmt::format("give --weights auto, none or a file; or one of the models that have them: {}",
                   fmt::join(have_them, ", ")));
}

/// Where the model allows it, the batch doubles for as long as the run keeps thousands of updates. A time counts as
/// the images of a typical machine, since a recipe never follows from a timing.
int default_batch(const ModelSpec& spec, Span length, const Split& training, bool on_cpu) {
  constexpr double fewest_updates = 4000;
  const RecipeDefaults& usual = spec.recipe;
  const double images_a_second = !on_cpu ? 200 : spec.suits_a_cpu ? 10 : 1;
  const double images =
      length.amount * (length.unit == Span::Unit::steps    ? usual.batch
                       : length.unit == Span::Unit::epochs ? static_cast<double>(training.images.size())
                                                           : images_a_second);
  int batch = usual.batch;
  while (batch < usual.largest_batch && images / (2 * batch) >= fewest_updates) batch *= 2;
  return batch;
}

int choose_norm_group(const Recipe& recipe, const TrainOptions& options, const Observer& observer) {
  if (recipe.spec->recipe.norm_group == 0) return 0;
  const int group = std::min(options.recipe.norm_group.value_or(recipe.spec->recipe.norm_group), recipe.batch);
  if (const int wanted = options.resources.micro_batch; wanted % group != 0 && wanted < recipe.batch) {
    observer.diagnostic(
        {.code = "micro-batch-raised",
         .severity = Severity::warning,
         .message = fmt::format(
             "--micro-batch {} is rounded up: each {} images share BatchNorm statistics, and cannot be split", wanted,
             group),
         .help = "to take fewer at a time, lower --norm-group, which changes the result"});
  }
  return group;
}

/// The model's own, less a flip that would teach wrong labels. A flip that the user asks for stays.
Augmentations choose_augmentations(const ModelSpec& spec, const TrainOptions& options, const Dataset& dataset,
                                   const Observer& observer) {
  const std::optional<Augmentations>& asked = options.recipe.augmentations;
  Augmentations augmentations = asked.value_or(spec.recipe.augmentations);
  const bool resumes = asked && !options.out.empty() && fs::exists(RunFiles{options.out}.recipe());
  if (!augmentations.flip || resumes) return augmentations;
  // The data's check has said so. A mirrored object would teach no points.
  const auto lacks_pairs = [](const Class& one) { return one.skeleton && one.skeleton->mirror.empty(); };
  if (!asked && spec.task == Task::keypoints && std::ranges::any_of(dataset.classes, lacks_pairs)) {
    augmentations.flip = false;
    return augmentations;
  }
  Team& team = *options.resources.team;
  const auto confused = team.leads() ? confused_by_mirroring(dataset, observer) : std::vector<std::string>();
  if (team.broadcast(confused.empty())) return augmentations;
  augmentations.flip = asked.has_value();
  if (!team.leads()) return augmentations;
  const std::string pairs = excerpt_of(fmt::format("{}", fmt::join(confused, ", ")));
  observer.diagnostic(asked ? Diagnostic{.code = "mirrored-classes",
                                         .severity = Severity::warning,
                                         .count = std::ssize(confused),
                                         .message = "flip teaches the model to confuse " + pairs,
                                         .help = "leave flip out of --augment"}
                            : Diagnostic{.code = "not-mirrored",
                                         .severity = Severity::note,
                                         .count = std::ssize(confused),
                                         .message = "no image is mirrored in training, which would confuse " + pairs});
  return augmentations;
}

void warn_of_idle_ranks(const Recipe& recipe, int ranks, const Observer& observer) {
  const int group = std::max(1, recipe.model.norm_group);
  if (recipe.batch > (ranks - 1) * group) return;
  observer.diagnostic(
      {.code = "ranks-idle",
       .severity = Severity::warning,
       .message = fmt::format("a batch of {} is too small to give each of {} ranks {}", recipe.batch, ranks,
                              group > 1 ? fmt::format("a BatchNorm group of {}", group) : "an image"),
       .help = fmt::format("give --batch {} or more", ranks * group)});
}

/// The model's own size, except that a model made for CPUs does not enlarge images that are all smaller.
SizeRule default_size(const ModelSpec& spec, const Split& training) {
  if (!spec.suits_a_cpu) return spec.size;
  int longest = 128;
  for (const LabelledImage& image : training.images)
    longest = std::max({longest, image.file.size.width, image.file.size.height});
  longest = spec.size.rounded_up(longest);
  return {std::min(spec.size.short_side, longest), std::min(spec.size.long_side, longest)};
}

int mean_long_side(const Split& split, SizeRule rule) {
  int64_t total = 0;
  for (const LabelledImage& image : split.images) {
    const Size size = resized(image.file.size, rule);
    total += std::max(size.width, size.height);
  }
  return static_cast<int>(total / std::ssize(split.images));
}

/// The --weights of the run in this folder; empty if it holds none.
std::string start_of_run(const fs::path& folder) {
  try {
    const OptionValues saved = read_options_file(RunFiles{folder}.recipe());
    return saved.contains("--weights") ? text_of(saved.at("--weights")) : "";
  } catch (const Error&) {
    return "";
  }
}

void require_options_that_apply(const TrainOptions& options, const ModelSpec& spec) {
  const RecipeOptions& chosen = options.recipe;
  const auto refuse = [&](const char* words, const ModelSpec& other) {
    fail(Failure::usage, "not-supported", fmt::format("{}, which {} does not have", words, spec.name),
         fmt::format("leave that out, or give --model {}", other.name));
  };
  if (!spec.encoder && (chosen.views || chosen.trained_blocks))
    refuse("--views and --trained-blocks are for a frozen backbone", encoder_spec(spec.task));
  if (!spec.trains_on_crops() && (chosen.head_width || chosen.crops == Crops::fitted || chosen.crossing == true))
    refuse("--head-width, --crops and --crossing are for a head that trains on crops", encoder_spec(spec.task));
  if (chosen.refiner == false && (!spec.pupil || spec.task != Task::boxes))
    refuse("--refiner off needs a form with one stage", pupil_spec(Task::boxes));
  if (!spec.encoder && (chosen.edges == true || (chosen.augmentations && chosen.augmentations->paste)))
    refuse("--edges and --augment paste are for a frozen backbone", encoder_spec(spec.task));
  if (chosen.teacher.value_or("none") != "none" && !spec.pupil && options.load.unlabelled_paths.empty())
    refuse("without --unlabelled pictures, --teacher is for a backbone that is taught", pupil_spec(spec.task));
}

/// The model of the starting weights, or for another --task, the one that can take most of them.
const ModelSpec& model_from(const ModelDescription& source, const TrainOptions& options, const Dataset& dataset,
                            const Observer& observer) {
  const ModelSpec& own = model_called(source.name);
  const Task task = options.load.task.value_or(own.task);
  if (task == own.task) return own;
  return own.trains_on_crops() ? (own.encoder ? encoder_spec : pupil_spec)(task)
                               : default_model(options, dataset, observer);
}

Interval interval_of(Span span, const Recipe& recipe, const Split& training) {
  if (span.unit == Span::Unit::seconds) return {.seconds = span.amount};
  const auto images = static_cast<double>(training.images.size());
  return {std::llround(span.unit == Span::Unit::steps ? span.amount : std::ceil(span.amount * images / recipe.batch))};
}

}  // namespace

const ModelSpec& model_called(const std::string& name) {
  if (const ModelSpec* spec = find_spec(name)) return *spec;
  fail(Failure::usage, "bad-value", fmt::format("there is no model called {}", name), "see `lanner models`");
}

Interval length_of(const std::optional<Span>& chosen, const Recipe& recipe, const Split& training) {
  if (chosen) return interval_of(*chosen, recipe, training);
  const RecipeDefaults& usual = recipe.spec->recipe;
  return {std::max(interval_of({usual.epochs, Span::Unit::epochs}, recipe, training).steps, usual.fewest_steps)};
}

Job job_for(const TrainOptions& options, StartingPoint& start, const Dataset& dataset, const Observer& observer,
            const RateChoice& rate) {
  const RecipeOptions& chosen = options.recipe;
  const bool on_cpu = runs_on_cpu(options.resources);
  Job job{.dataset = &dataset, .resources = options.resources};
  Recipe& recipe = job.recipe;
  recipe.weights = start.name();
  // A resumed run names all that the file would tell, so the file may have gone.
  const ModelSpec* named = chosen.model ? &model_called(*chosen.model) : rate.spec;
  const bool names_all = named != nullptr && chosen.size && chosen.optimizer &&
                         (!named->trains_on_crops() || (chosen.head_width && chosen.edges && chosen.refiner));
  const std::optional<ModelDescription> source = names_all ? std::nullopt : start.description();
  recipe.spec = named != nullptr ? named
                : source         ? &model_from(*source, options, dataset, observer)
                                 : &default_model(options, dataset, observer);
  const ModelSpec& spec = *recipe.spec;

  if (recipe.weights == "auto") recipe.weights = best_start(spec, observer);
  require_published(spec, recipe.weights);
  const SizeRule size =
      at_most(spec.size.with_sides(chosen.size.value_or(source ? source->size : default_size(spec, job.training()))),
              rate.largest_side);
  recipe.model = {.name = spec.name,
                  .classes = dataset.classes,
                  .size = size,
                  .pixel_range = dataset.pixel_range,
                  .task = spec.task,
                  .tile = start.tile(),
                  .detection_limit = detection_limit_for({&job.training(), dataset.find_split("val")})};
  if (spec.trains_on_crops() && has_masks(spec.task))
    recipe.model.crossing = chosen.crossing ? *chosen.crossing : objects_cross(job.training());
  recipe.model.stacked_classes = stacked_classes(job.training(), recipe.model.crossing);
  const PublishedWeights* published = spec.find_weights(recipe.weights);
  recipe.optimizer = chosen.optimizer.value_or(published != nullptr           ? published->optimizer
                                               : source && source->is_foreign ? spec.recipe.foreign_optimizer
                                                                              : spec.recipe.optimizer);
  const Span usual_length{spec.recipe.epochs, Span::Unit::epochs};
  recipe.batch =
      chosen.batch.value_or(default_batch(spec, chosen.length.value_or(usual_length), job.training(), on_cpu));
  recipe.model.norm_group = choose_norm_group(recipe, options, observer);
  warn_of_idle_ranks(recipe, options.resources.team->size(), observer);
  recipe.average = chosen.average.value_or(spec.recipe.average);
  recipe.lr = chosen.lr.value_or(0);
  recipe.seed = chosen.seed.value_or(0);
  recipe.augmentations = choose_augmentations(spec, options, dataset, observer);
  recipe.crops = chosen.crops;
  recipe.fps = chosen.fps.value_or(0);

  const auto interval = [&](Span span) { return interval_of(span, recipe, job.training()); };
  recipe.length = length_of(chosen.length, recipe, job.training());
  for (const Span at : chosen.lr_steps.value_or(std::vector<Span>())) {
    if (at.amount > 0) recipe.lr_steps.push_back(interval(at));
  }
  job.controls = {.checkpoint_every = interval(options.checkpoint_every),
                  .patience = interval(options.patience),
                  .strict = options.strict};
  if (options.eval_every) job.controls.eval_every = interval(*options.eval_every);

  require_options_that_apply(options, spec);
  if (!rate.reason.empty()) recipe.reasons.push_back(rate.reason);
  const bool has_size = chosen.size || source;
  const std::optional<int> head_width =
      source && source->head_width > 0 ? chosen.head_width.value_or(source->head_width) : chosen.head_width;
  if (spec.encoder) {
    recipe.model.trained_blocks = chosen.trained_blocks.value_or(0);
    recipe.model.edges = chosen.edges.value_or(source ? source->edges : spec.recipe.edges);
    if (source) recipe.earlier_start = start_of_run(fs::path(recipe.weights).parent_path());
    // A wider head would predict more slowly than the one that was timed.
    choose_views(
        job,
        {has_size ? std::optional(size) : std::nullopt, chosen.views,
         rate.spec != nullptr ? head_width.value_or(spec.encoder->heads[0].width) : head_width, rate.largest_side},
        on_cpu);
  } else if (spec.pupil) {
    recipe.model.head_width = head_width.value_or(spec.pupil->head_width);
    recipe.model.refines = spec.task != Task::boxes || chosen.refiner.value_or(!source || source->refines);
    if (!has_size) {
      std::string reason;
      const int side = options.resources.team->broadcast(pupil_long_side(job, rate.largest_side, on_cpu, reason));
      recipe.model.size = size.with_sides({side, side});
      recipe.reasons.push_back(fmt::format("size {}: {}", side, reason));
    }
  }
  if (const bool has_unlabelled = !options.load.unlabelled_paths.empty(); has_unlabelled || spec.pupil) {
    const bool needs_none = recipe.weights == "none" && !has_unlabelled;
    recipe.teacher =
        chosen.teacher.value_or(needs_none ? "none" : std::string(encoder_spec(spec.task).weights[0].name));
    if (names_a_file(recipe.teacher))
      recipe.teacher = fs::absolute(weights_in_run(recipe.teacher, observer)).lexically_normal();
  }
  if (spec.trains_on_crops() && !recipe.crops && !CropShapes(job.training().images, recipe).are_all_square())
    recipe.crops = Crops::fitted;
  const auto canvas_of = [&](const LabelledImage& image) { return canvas_for(image.file.size, recipe.model.size); };
  const std::vector<LabelledImage>& images = job.training().images;
  if (!spec.trains_on_crops() && recipe.batch > 1 &&
      std::ranges::adjacent_find(images, std::not_equal_to(), canvas_of) != images.end())
    recipe.batching = chosen.batching.value_or(Batching::canvas);
  warn_of_small_objects(dataset, mean_long_side(job.training(), recipe.model.size), observer);
  if (spec.most_objects > 0) warn_of_crowded_images(dataset, spec.most_objects, spec.name, observer);
  return job;
}

}  // namespace lanner
