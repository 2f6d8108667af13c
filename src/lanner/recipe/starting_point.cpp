#include "lanner/recipe/starting_point.h"

#include <fmt/format.h>

#include "lanner/archive/download.h"
#include "lanner/inference/trained_model.h"
#include "lanner/recipe/earlier_run.h"

namespace lanner {
namespace {

/// With `auto`, the next of the model's published weights take the place of those that cannot be had.
fs::path downloaded_file(Recipe& recipe, const RecipeOptions& chosen, const Observer& observer) {
  const PublishedWeights* weights = recipe.spec->find_weights(recipe.weights);
  const PublishedWeights* next = weights != &recipe.spec->weights.back() ? weights + 1 : nullptr;
  const bool moves_on = next != nullptr && chosen.weights.value_or("auto") == "auto";
  try {
    return fetch_published(weights->file, observer, moves_on);
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (diagnostics[0].code != "download-failed") throw;
    if (moves_on) {
      observer.diagnostic(
          {.code = fmt::format("no-{}-weights", weights->name),
           .severity = Severity::warning,
           .message = fmt::format("{}; starting from {} weights instead", diagnostics[0].message, next->title),
           .help = diagnostics[0].help});
      recipe.weights = next->name;
      recipe.optimizer = chosen.optimizer.value_or(next->optimizer);
      return downloaded_file(recipe, chosen, observer);
    }
    diagnostics[0].help += next != nullptr ? fmt::format("; or give --weights {}, none or a file", next->name)
                                           : "; or give --weights FILE, or --weights none to train from scratch";
    throw Error(error.failure(), diagnostics);
  }
}

/// With `auto`, a model that a teacher only helps goes on without one whose weights cannot be had.
fs::path teacher_file(Recipe& recipe, const TrainOptions& options, const Observer& observer) {
  if (recipe.teacher.empty() || recipe.teacher == "none") return {};
  if (names_a_file(recipe.teacher)) return recipe.teacher;
  const ModelSpec& spec = encoder_spec(recipe.spec->task);
  const PublishedWeights* weights = spec.find_weights(recipe.teacher);
  if (weights == nullptr) {
    fail(Failure::usage, "bad-value", fmt::format("--teacher cannot be {}", recipe.teacher),
         fmt::format("give {}, none, a weights file or a run folder", spec.weights[0].name));
  }
  const bool moves_on = !options.recipe.teacher && options.load.unlabelled_paths.empty();
  try {
    return fetch_published(weights->file, observer, moves_on);
  } catch (const Error& error) {
    const Diagnostic& cause = error.diagnostics()[0];
    if (!moves_on || cause.code != "download-failed") throw;
    observer.diagnostic(
        {.code = fmt::format("no-{}-weights", weights->name),
         .severity = Severity::warning,
         .message = fmt::format("{}; so {} has no teacher, and learns less", cause.message, recipe.spec->name),
         .help = cause.help});
    recipe.teacher = "none";
    return {};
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

bool names_a_file(const std::string& weights) {
  return weights != "auto" && weights != "none" && any_weights_called(weights) == nullptr;
}

StartingPoint::StartingPoint(const TrainOptions& options, const Observer& observer)
    : options_(options), name_(options.recipe.weights.value_or("auto")) {
  if (names_a_file(name_)) name_ = fs::absolute(weights_in_run(name_, observer)).lexically_normal();
}

const std::optional<ModelDescription>& StartingPoint::description() {
  if (!std::exchange(is_read_, true) && names_a_file(name_)) description_ = description_in(name_);
  return description_;
}

int StartingPoint::tile() {
  if (options_.recipe.tile) return *options_.recipe.tile;
  const std::optional<ModelDescription>& source = description();
  return source ? source->tile : 0;
}

void StartingPoint::add_to(Job& job, const Observer& observer) {
  Recipe& recipe = job.recipe;
  const auto own = own_description(options_.out);
  if (own) {
    recipe.model.norm = own->norm;
    recipe.model.conventions = own->conventions;
  } else if (recipe.weights == "none") {
    recipe.model.norm = recipe.spec->recipe.scratch_norm;
  } else {
    job.weights_file =
        names_a_file(recipe.weights) ? fs::path(recipe.weights) : downloaded_file(recipe, options_.recipe, observer);
    const auto source = names_a_file(name_) ? description() : description_in(job.weights_file);
    recipe.model.norm = source ? source->norm : recipe.spec->recipe.pretrained_norm;
    if (source) recipe.model.conventions = source->conventions;
    if (source && !source->is_foreign) warn_of_lost_classes(*source, job, options_, observer);
  }
  if (!own) recipe.model.conventions.masks_in_boxes = recipe.spec->recipe.masks_in_boxes;
  job.teacher_file = teacher_file(recipe, options_, observer);

  if (recipe.lr == 0) recipe.lr = default_rate(recipe);
}

}  // namespace lanner
