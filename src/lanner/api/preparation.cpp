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
  return weights != "imagenet" && weights != "none" && weights != "coco";
}

const ModelEntry& choose_model(const TrainOptions& options, const std::optional<ModelDescription>& source) {
  if (options.recipe.model || source) {
    const std::string name = options.recipe.model ? *options.recipe.model : source.value().name;
    if (const ModelEntry* entry = find_model(name)) return *entry;
    fail(Failure::usage, "bad-value", fmt::format("there is no model called {}", name), "see `lanner models`");
  }
  return *std::ranges::find(model_catalog(), runs_on_cpu(options.resources), &ModelEntry::suits_a_cpu);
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

fs::path imagenet_file(const Recipe& recipe, const Observer& observer) {
  try {
    return fetch_from_hub(recipe.entry->imagenet_repository, "model.safetensors", observer);
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (diagnostics[0].code != "download-failed") throw;
    diagnostics[0].help += "; or give --weights FILE, or --weights none to train from scratch";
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
  int64_t bytes = available_memory_bytes();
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
  recipe.weights = chosen.weights.value_or("imagenet");
  if (recipe.weights == "coco") {
    fail(Failure::usage, "not-supported", "Lanner has no source of COCO weights",
         "give --weights imagenet, none or a file");
  }
  std::optional<ModelDescription> source;
  if (names_a_file(recipe.weights)) {
    recipe.weights = fs::absolute(weights_file_of(recipe.weights)).lexically_normal();
    if (!chosen.model || !chosen.size) source = description_in(recipe.weights);
  }
  recipe.entry = &choose_model(options, source);
  const SizeRule size = chosen.size.value_or(source ? source->size : default_size(*recipe.entry, job.training()));
  recipe.model = {.name = std::string(recipe.entry->name),
                  .classes = dataset.classes,
                  .size = size,
                  .pixel_range = dataset.pixel_range};
  recipe.optimizer = chosen.optimizer.value_or(OptimizerKind::adamw);
  recipe.batch = chosen.batch.value_or(recipe.entry->batch);
  recipe.lr = chosen.lr.value_or(0);
  recipe.seed = chosen.seed.value_or(0);
  recipe.augmentations = chosen.augmentations.value_or(Augmentations{.flip = true, .scale = true, .color = true});

  const auto interval = [&](Span span) -> Interval {
    if (span.unit == Span::Unit::seconds) return {.seconds = span.amount};
    const auto images = static_cast<double>(job.training().images.size());
    return {
        std::llround(span.unit == Span::Unit::steps ? span.amount : std::ceil(span.amount * images / recipe.batch))};
  };
  constexpr Span usual_length{24, Span::Unit::epochs};
  constexpr int64_t fewest_usual_steps = 500;
  recipe.length =
      chosen.length ? interval(*chosen.length) : Interval{std::max(interval(usual_length).steps, fewest_usual_steps)};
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
  if (const auto own = own_description(options.out)) {
    recipe.model.norm = own->norm;
  } else if (recipe.weights == "none") {
    recipe.model.norm = Norm::group;
  } else {
    job.weights_file = names_a_file(recipe.weights) ? fs::path(recipe.weights) : imagenet_file(recipe, observer);
    const auto source = description_in(job.weights_file);
    recipe.model.norm = source ? source->norm : Norm::frozen;
  }
  if (recipe.lr == 0) recipe.lr = default_rate(recipe);
}

}  // namespace lanner
