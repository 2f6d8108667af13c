#include "lanner/api/preparation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lanner/archive/download.h"
#include "lanner/dataset/advice.h"
#include "lanner/dataset/load.h"
#include "lanner/dataset/split.h"
#include "lanner/machine/probe.h"
#include "lanner/train/first_plan.h"
#include "lanner/train/run_files.h"
#include "lanner/train/trained_model.h"

namespace lanner {
namespace {

bool names_a_file(const std::string& weights) {
  return weights != "auto" && weights != "imagenet" && weights != "none" && weights != "coco";
}

const ModelEntry& choose_model(const TrainOptions& options, const std::optional<ModelDescription>& source,
                               const Dataset& dataset) {
  if (options.recipe.model || source) {
    const std::string name = options.recipe.model ? *options.recipe.model : source.value().name;
    if (const ModelEntry* entry = find_model(name)) return *entry;
    fail(Failure::usage, "bad-value", fmt::format("there is no model called {}", name), "see `lanner models`");
  }
  return default_model(runs_on_cpu(options.resources), has_masks(dataset));
}

std::vector<std::string> box_models() {
  std::vector<std::string> names;
  for (const ModelEntry& entry : model_catalog()) {
    if (!entry.masks) names.emplace_back(entry.name);
  }
  return names;
}

/// What `auto` tries first.
std::string best_start(const ModelEntry& entry, const Observer& observer) {
  if (entry.has_coco_weights()) return "coco";
  if (entry.has_imagenet_backbone()) return "imagenet";
  observer.diagnostic({.code = "from-scratch",
                       .severity = Severity::note,
                       .message = fmt::format("{} has no ImageNet backbone, so it starts from scratch", entry.name)});
  return "none";
}

/// Where the model allows it, the batch doubles for as long as the run keeps thousands of updates. A time counts as
/// the images of a typical machine, since a recipe never follows from a timing.
int default_batch(const ModelEntry& entry, Span length, const Split& training, bool on_cpu) {
  constexpr double fewest_updates = 4000;
  const double images =
      length.amount * (length.unit == Span::Unit::steps    ? entry.batch
                       : length.unit == Span::Unit::epochs ? static_cast<double>(training.images.size())
                       : on_cpu                            ? 10
                                                           : 200);
  int batch = entry.batch;
  while (batch < entry.largest_batch && images / (2 * batch) >= fewest_updates) batch *= 2;
  return batch;
}

int choose_norm_group(const Recipe& recipe, const TrainOptions& options, const Observer& observer) {
  if (recipe.entry->norm_group == 0) return 0;
  const int group = std::min(options.recipe.norm_group.value_or(recipe.entry->norm_group), recipe.batch);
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
SizeRule default_size(const ModelEntry& entry, const Split& training) {
  if (!entry.suits_a_cpu) return entry.size;
  int longest = 128;
  for (const LabelledImage& image : training.images)
    longest = std::max({longest, image.file.size.width, image.file.size.height});
  longest = (longest + 31) / 32 * 32;
  return {std::min(entry.size.short_side, longest), std::min(entry.size.long_side, longest)};
}

int mean_long_side(const Split& split, SizeRule rule) {
  int64_t total = 0;
  for (const LabelledImage& image : split.images) {
    const Size size = resized(image.file.size, rule);
    total += std::max(size.width, size.height);
  }
  return static_cast<int>(total / std::ssize(split.images));
}

/// With `auto`, ImageNet weights take the place of COCO's that cannot be had.
fs::path downloaded_file(Recipe& recipe, const RecipeOptions& chosen, const Observer& observer) {
  const bool is_auto = chosen.weights.value_or("auto") == "auto";
  try {
    if (recipe.weights == "coco") return fetch_from_torchvision(recipe.entry->coco_weights, observer, is_auto);
    return fetch_from_hub(recipe.entry->imagenet_repository, "model.safetensors", observer);
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (diagnostics[0].code != "download-failed") throw;
    if (recipe.weights == "coco" && is_auto) {
      observer.diagnostic({.code = "no-coco-weights",
                           .severity = Severity::warning,
                           .message = diagnostics[0].message + "; starting from ImageNet weights instead",
                           .help = diagnostics[0].help});
      recipe.weights = "imagenet";
      recipe.optimizer = chosen.optimizer.value_or(OptimizerKind::adamw);
      return downloaded_file(recipe, chosen, observer);
    }
    diagnostics[0].help += recipe.weights == "coco"
                               ? "; or give --weights imagenet, none or a file"
                               : "; or give --weights FILE, or --weights none to train from scratch";
    throw Error(error.failure(), diagnostics);
  }
}

std::optional<ModelDescription> own_description(const fs::path& run_folder) {
  try {
    return run_folder.empty() ? std::nullopt : description_in(RunFiles{run_folder}.last());
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

LoadOptions within(LoadOptions load, const Resources& resources) {
  int64_t bytes = available_memory_bytes() / resources.team->local_size();
  for (const int64_t limit : {resources.host_memory_bytes, runs_on_cpu(resources) ? resources.memory_bytes : 0}) {
    if (limit > 0) bytes = std::min(bytes, limit);
  }
  load.memory_bytes = std::min(load.memory_bytes, bytes / 8);
  load.image_memory_bytes = std::min(load.image_memory_bytes, std::max(bytes / 2, 128 * mebibyte));
  load.threads = resources.threads > 0 ? resources.threads : std::min(available_cpus(), 16);
  return load;
}

Dataset training_data(const TrainOptions& options, const Observer& observer) {
  Dataset dataset = load_dataset(options.data, within(options.load, options.resources), observer);
  ensure_validation_split(dataset, options.recipe.seed.value_or(0), observer);
  return dataset;
}

Job draft_job(const TrainOptions& options, const Dataset& dataset, const Observer& observer) {
  const RecipeOptions& chosen = options.recipe;
  Job job{.dataset = &dataset, .resources = options.resources};
  Recipe& recipe = job.recipe;
  recipe.weights = chosen.weights.value_or("auto");
  std::optional<ModelDescription> source;
  if (names_a_file(recipe.weights)) {
    recipe.weights = fs::absolute(weights_file_of(recipe.weights)).lexically_normal();
    if (!chosen.model || !chosen.size || !chosen.optimizer) source = description_in(recipe.weights);
  }
  recipe.entry = &choose_model(options, source, dataset);
  const ModelEntry& entry = *recipe.entry;
  if (entry.masks) require_masks(dataset, box_models());
  if (recipe.weights == "auto") recipe.weights = best_start(entry, observer);
  if (recipe.weights == "imagenet" && !entry.has_imagenet_backbone()) {
    fail(Failure::usage, "not-supported", fmt::format("{} has no ImageNet backbone", entry.name),
         "give --weights none or a file");
  }
  if (recipe.weights == "coco" && !entry.has_coco_weights()) {
    fail(Failure::usage, "not-supported", fmt::format("there are no COCO weights to download for {}", entry.name),
         "give --model faster-rcnn-r50 or mask-rcnn-r50, or --weights auto or a file");
  }
  SizeRule size = chosen.size.value_or(source ? source->size : default_size(entry, job.training()));
  size.sizing = Sizing::shared;
  recipe.model = {
      .name = std::string(entry.name), .classes = dataset.classes, .size = size, .pixel_range = dataset.pixel_range};
  // Detectors from other trainers were trained with SGD, and the ImageNet backbones with an Adam-like recipe.
  const bool from_sgd = recipe.weights == "coco" || (source && source->is_foreign);
  recipe.optimizer = chosen.optimizer.value_or(from_sgd ? OptimizerKind::sgd : OptimizerKind::adamw);
  const Span usual_length{entry.epochs, Span::Unit::epochs};
  recipe.batch = chosen.batch.value_or(
      default_batch(entry, chosen.length.value_or(usual_length), job.training(), runs_on_cpu(options.resources)));
  recipe.model.norm_group = choose_norm_group(recipe, options, observer);
  warn_of_idle_ranks(recipe, options.resources.team->size(), observer);
  recipe.average = chosen.average.value_or(entry.average);
  recipe.lr = chosen.lr.value_or(0);
  recipe.seed = chosen.seed.value_or(0);
  recipe.augmentations = chosen.augmentations.value_or(entry.augmentations);

  const auto interval = [&](Span span) -> Interval {
    if (span.unit == Span::Unit::seconds) return {.seconds = span.amount};
    const auto images = static_cast<double>(job.training().images.size());
    return {
        std::llround(span.unit == Span::Unit::steps ? span.amount : std::ceil(span.amount * images / recipe.batch))};
  };
  recipe.length =
      chosen.length ? interval(*chosen.length) : Interval{std::max(interval(usual_length).steps, entry.fewest_steps)};
  for (const Span at : chosen.lr_steps.value_or(std::vector<Span>())) {
    if (at.amount > 0) recipe.lr_steps.push_back(interval(at));
  }
  job.routine = {.checkpoint_every = interval(options.checkpoint_every),
                 .patience = interval(options.patience),
                 .strict = options.strict};
  if (options.eval_every) job.routine.eval_every = interval(*options.eval_every);

  warn_of_small_objects(dataset, mean_long_side(job.training(), size), observer);
  if (recipe.augmentations.flip) warn_of_mirrored_classes(dataset, observer);
  return job;
}

void add_starting_weights(Job& job, const TrainOptions& options, const Observer& observer) {
  Recipe& recipe = job.recipe;
  const auto own = own_description(options.out);
  if (own) {
    recipe.model.norm = own->norm;
    recipe.model.conventions = own->conventions;
  } else if (recipe.weights == "none") {
    recipe.model.norm = Norm::group;
  } else {
    job.weights_file =
        names_a_file(recipe.weights) ? fs::path(recipe.weights) : downloaded_file(recipe, options.recipe, observer);
    const auto source = description_in(job.weights_file);
    recipe.model.norm = source ? source->norm : Norm::frozen;
    if (source) recipe.model.conventions = source->conventions;
  }
  if (!own) recipe.model.conventions.masks_in_boxes = recipe.entry->masks_in_boxes;
  if (!recipe.entry->has_imagenet_backbone()) recipe.model.norm = Norm::batch;
  if (recipe.lr == 0) recipe.lr = default_rate(recipe);
}

}  // namespace lanner
