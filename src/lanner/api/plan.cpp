#include "lanner/api/plan.h"

#include <fmt/ranges.h>

#include "lanner/api/dataset_record.h"
#include "lanner/api/default_model.h"
#include "lanner/api/preparation.h"
#include "lanner/base/units.h"
#include "lanner/ranks/team.h"
#include "lanner/train/trainer.h"

namespace lanner {

PlanReport plan(const TrainOptions& given, const Observer& listener) {
  Diagnostics said;
  const Observer observer = recording(listener, said);
  TrainOptions options = given;
  options.resources.device = devices_in(given.resources.device)[0];
  const Dataset dataset = training_data(options, observer);
  options = with_default_model(options, dataset, observer);
  Job job = draft_job(options, dataset, observer);
  // `train` holds this while it plans, and both must count the same memory.
  const DatasetRecord record = DatasetRecord::of(dataset, job.recipe.spec->task);
  add_starting_weights(job, options, observer);
  const auto [chosen, forecast] = plan_job(job, observer);
  return {job.recipe, chosen, forecast};
}

double expected_seconds(const PlanReport& report) {
  const Interval& length = report.recipe.length;
  if (length.seconds > 0) return length.seconds;
  return static_cast<double>(length.steps) * report.forecast.step_seconds + report.forecast.evaluation_seconds +
         report.forecast.encoding_seconds;
}

std::string describe(const PlanReport& report) {
  const auto& [recipe, plan, forecast] = report;
  const Json json = recipe_json(recipe);
  const auto augmentations = json["augment"].get<std::vector<std::string>>();
  const PublishedWeights* published = any_weights_called(recipe.weights);
  const std::string start = published != nullptr       ? fmt::format("{} weights", published->title)
                            : recipe.weights == "none" ? "from scratch"
                                                       : "from " + recipe.weights;
  constexpr std::array optimizers{"SGD", "AdamW", "Muon"};
  std::string lines = fmt::format(
      "model   {}, {}, {}, size {}\n"
      "recipe  batch {}, {}, learning rate {:g}, {}, {}{}{}\n"
      "plan    {}\n"
      "memory  {} at worst, of a budget of {}\n"
      "time    about {} a step, {} in all",
      recipe.model.name, start, count_of(std::ssize(recipe.model.classes), "class", "classes"),
      to_string(recipe.model.size), recipe.batch, optimizers.at(static_cast<size_t>(recipe.optimizer)), recipe.lr,
      recipe.length.steps > 0 ? count_of(recipe.length.steps, "step") : format_seconds(recipe.length.seconds),
      augmentations.empty() ? "no augmentation" : fmt::format("augmented by {}", fmt::join(augmentations, ", ")),
      recipe.model.norm_group > 0 ? fmt::format("; BatchNorm over {}", count_of(recipe.model.norm_group, "image")) : "",
      recipe.average ? "; weights averaged" : "", describe(plan), format_bytes(forecast.planned_bytes),
      format_bytes(forecast.budget_bytes),
      forecast.step_seconds < 1 ? fmt::format("{:.0f} ms", 1000 * forecast.step_seconds)
                                : format_seconds(forecast.step_seconds),
      format_seconds(expected_seconds(report)));
  if (recipe.views == 0) return lines;
  return fmt::format(
      "{}; up to {} for features, where none is cached\nspeed   about {:.0f} ms to predict an image here{}{}", lines,
      format_seconds(forecast.encoding_seconds), 1000 * forecast.image_seconds,
      recipe.reasons.empty() ? "" : "\nchosen  ", fmt::join(recipe.reasons, "\n        "));
}

}  // namespace lanner
