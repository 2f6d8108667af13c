#include "lanner/api/default_model.h"

#include <fmt/format.h>

#include "lanner/archive/download.h"
#include "lanner/base/units.h"
#include "lanner/dataset/training_data.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/trained_model.h"
#include "lanner/machine/probe.h"
#include "lanner/ranks/team.h"
#include "lanner/train/view_recipe.h"

namespace lanner {
namespace {

/// The first option that was chosen with another model in mind, and so keeps that one; empty if there is none.
std::string_view unsuited_option(const RecipeOptions& chosen, const ModelSpec& spec) {
  const std::string weights = chosen.weights.value_or("auto");
  if (weights != "auto" && weights != spec.weights[0].name) return "--weights";
  if (chosen.augmentations) return "--augment";
  if (chosen.size) return "--size";
  if (chosen.lr) return "--lr";
  return chosen.optimizer.value_or(spec.recipe.optimizer) != spec.recipe.optimizer ? "--optimizer" : "";
}

bool suits_an_encoder(const TrainOptions& options, const Dataset& dataset, const ModelSpec& spec) {
  constexpr int64_t least_memory_bytes = 768 * mebibyte;
  const RecipeOptions& chosen = options.recipe;
  const Resources& resources = options.resources;
  if (!unsuited_option(chosen, spec).empty()) return false;
  for (const int64_t limit :
       {resources.memory_bytes, resources.host_memory_bytes, available_memory_bytes() / resources.team->local_size()}) {
    if (limit > 0 && limit < least_memory_bytes) return false;
  }
  Job job{.dataset = &dataset, .resources = resources};
  job.recipe.spec = &spec;
  if (chosen.length && chosen.length->unit == Span::Unit::seconds) job.recipe.length.seconds = chosen.length->amount;
  if (options.eval_every && options.eval_every->amount == 0) job.routine.eval_every = Interval();
  return has_time_to_encode(job);
}

/// Says why not.
bool suits_on_a_gpu(const RecipeOptions& chosen, const Dataset& dataset, const ModelSpec& spec,
                    const Observer& observer) {
  constexpr int64_t objects_for_one_lost = 20;
  int64_t objects = 0;
  int64_t lost = 0;
  for (const LabelledImage& image : dataset.find_split("train")->images) {
    const int64_t own = std::ranges::count(image.objects, false, &Instance::crowd);
    objects += own;
    lost += std::max<int64_t>(0, own - spec.most_objects);
  }
  const std::string_view option = unsuited_option(chosen, spec);
  if (option.empty() && lost * objects_for_one_lost <= objects) return true;
  observer.diagnostic({.code = "other-default-model",
                       .severity = Severity::note,
                       .message = fmt::format(
                           "training {} in place of {}, {}", default_spec(false, spec.task).name, spec.name,
                           option.empty() ? fmt::format("which finds at most {} objects in an image", spec.most_objects)
                                          : fmt::format("since {} is given", option)),
                       .help = fmt::format("to train that one all the same, give --model {}", spec.name)});
  return false;
}

/// Whether the model's best weights can be fetched, and fit it. Says why not.
bool can_start(const ModelSpec& spec, bool on_cpu, const Observer& observer) {
  const PublishedWeights& weights = spec.weights[0];
  try {
    const fs::path file = fetch_published(weights.file, observer, true);
    if (!weights.backbone_only) require_model_in(file, spec);
    return true;
  } catch (const Error& error) {
    if (error.failure() == Failure::stopped) throw;
    const Diagnostic& cause = error.diagnostics()[0];
    observer.diagnostic({.code = fmt::format("no-{}-weights", weights.name),
                         .severity = Severity::warning,
                         .message = fmt::format("{}; so in place of {}, training {}, which is weaker", cause.message,
                                                spec.name, default_spec(on_cpu, spec.task).name),
                         .help = cause.help});
    return false;
  }
}

}  // namespace

bool names_a_file(const std::string& weights) {
  return weights != "auto" && weights != "none" && any_weights_called(weights) == nullptr;
}

bool asks_for_an_encoder(const RecipeOptions& chosen) {
  return chosen.views || chosen.head_width || chosen.trained_blocks;
}

TrainOptions with_default_model(TrainOptions options, const Dataset& dataset, const Observer& observer) {
  RecipeOptions& chosen = options.recipe;
  if (chosen.model || names_a_file(chosen.weights.value_or("auto"))) return options;
  const Task task = task_of(dataset);
  if (asks_for_an_encoder(chosen) || encoder_spec(task).find_weights(chosen.weights.value_or("")) != nullptr) {
    chosen.model = encoder_spec(task).name;
    return options;
  }
  Team& team = *options.resources.team;
  const bool on_cpu = team.broadcast(runs_on_cpu(options.resources));
  const ModelSpec& spec = on_cpu ? encoder_spec(task) : gpu_spec(task);
  const auto suits = [&] {
    return on_cpu ? suits_an_encoder(options, dataset, spec) : suits_on_a_gpu(chosen, dataset, spec, observer);
  };
  if (team.broadcast(team.leads() && suits() && can_start(spec, on_cpu, observer))) chosen.model = spec.name;
  return options;
}

}  // namespace lanner
