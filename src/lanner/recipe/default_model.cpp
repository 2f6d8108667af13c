#include "lanner/recipe/default_model.h"

#include <fmt/format.h>

#include "lanner/archive/download.h"
#include "lanner/base/units.h"
#include "lanner/dataset/training_data.h"
#include "lanner/inference/hardware.h"
#include "lanner/inference/trained_model.h"
#include "lanner/machine/probe.h"
#include "lanner/ranks/team.h"
#include "lanner/recipe/starting_point.h"

namespace lanner {
namespace {

/// Why the run cannot take the model that is best on its device; empty if it can.
std::string obstacle_to(const ModelSpec& spec, const TrainOptions& options, const Dataset& dataset) {
  constexpr int64_t least_encoder_bytes = 768 * mebibyte;
  constexpr int64_t objects_for_one_lost = 20;
  if (const std::string weights = options.recipe.weights.value_or("auto");
      weights != "auto" && weights != spec.weights[0].name)
    return fmt::format("which is meant to start from {} weights, and not from --weights {}", spec.weights[0].title,
                       weights);
  const Resources& resources = options.resources;
  for (const int64_t limit :
       {resources.memory_bytes, resources.host_memory_bytes, available_memory_bytes() / resources.team->local_size()}) {
    if (spec.encoder && limit > 0 && limit < least_encoder_bytes)
      return fmt::format("which is better but wants {} of memory, where there is {}", format_bytes(least_encoder_bytes),
                         format_bytes(limit));
  }
  int64_t objects = 0;
  int64_t lost = 0;
  for (const LabelledImage& image : dataset.find_split("train")->images) {
    const int64_t own = std::ranges::count(image.objects, false, &Instance::crowd);
    objects += own;
    lost += std::max<int64_t>(0, own - spec.most_objects);
  }
  if (spec.most_objects == 0 || lost * objects_for_one_lost <= objects) return "";
  return fmt::format("which finds at most {} objects in an image", spec.most_objects);
}

/// Says why not.
bool suits(const ModelSpec& spec, bool on_cpu, const TrainOptions& options, const Dataset& dataset,
           const Observer& observer) {
  const std::string obstacle = obstacle_to(spec, options, dataset);
  if (obstacle.empty()) return true;
  observer.diagnostic({.code = "other-default-model",
                       .severity = Severity::note,
                       .message = fmt::format("training {} in place of {}, {}", default_spec(on_cpu, spec.task).name,
                                              spec.name, obstacle),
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

const ModelSpec& default_model(const TrainOptions& options, const Dataset& dataset, const Observer& observer) {
  const std::string weights = options.recipe.weights.value_or("auto");
  const Task task = options.load.task.value_or(task_of(dataset));
  if (encoder_spec(task).find_weights(weights) != nullptr) return encoder_spec(task);
  Team& team = *options.resources.team;
  const bool on_cpu = team.broadcast(runs_on_cpu(options.resources));
  const ModelSpec& spec = on_cpu ? encoder_spec(task) : gpu_spec(task);
  const bool can_be_had = !names_a_file(weights) && team.leads() && suits(spec, on_cpu, options, dataset, observer) &&
                          can_start(spec, on_cpu, observer);
  return team.broadcast(can_be_had) ? spec : default_spec(on_cpu, task);
}

}  // namespace lanner
