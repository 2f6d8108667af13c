#include "lanner/runs/plan_report.h"

#include <fmt/ranges.h>

#include "lanner/base/units.h"
#include "lanner/inference/frame_rate.h"
#include "lanner/options/recipe_file.h"
#include "lanner/report/browser.h"
#include "lanner/train/cache_filler.h"

namespace lanner {
namespace {

std::string time_text(const PlanReport& report) {
  const double left = expected_seconds(report) - report.forecast.start.seconds;
  if (report.forecast.start.step > 0) return format_seconds(std::max(left, report.forecast.ending_seconds)) + " left";
  if (report.recipe.length.steps > 0) return format_seconds(expected_seconds(report)) + " in all";
  return fmt::format("{} left after the check and the plan, of which {} for the last evaluation and the report",
                     format_seconds(left), format_seconds(report.forecast.ending_seconds));
}

}  // namespace

void warn_of_too_little_time(const PlanReport& report, const Observer& observer) {
  const auto& [recipe, plan, forecast] = report;
  const double limit = recipe.length.seconds;
  if (limit == 0) return;
  // A share of the steps below which a run of the usual length never goes. Pretrained weights need far fewer.
  const auto wanted =
      std::max(100.0, static_cast<double>(recipe.spec->recipe.fewest_steps) / (recipe.weights == "none" ? 4 : 10));
  const double fixed = forecast.start.seconds + forecast.ending_seconds;
  constexpr double share = CacheFiller::later_views_share;
  const double features = std::min(forecast.encoding_seconds, share * (limit - fixed));
  const double steps = std::max(1.0, (limit - fixed - features) / forecast.step_seconds);
  if (steps >= wanted) return;
  std::string help =
      fmt::format("give --time {:.0f}m or more",
                  std::ceil(1.1 * (wanted * forecast.step_seconds / (recipe.views > 0 ? 1 - share : 1) + fixed) / 60));
  if (recipe.views == 0 && recipe.fps == 0) {
    help += plan.device == "cpu"
                ? fmt::format(", or --model {}, which learns in a minute or two", encoder_spec(recipe.spec->task).name)
                : ", or a smaller --size";
  }
  observer.diagnostic({.code = "too-little-time",
                       .severity = Severity::warning,
                       .message = fmt::format("{} allows about {} here, and {} needs at least {} to learn",
                                              format_seconds(limit), count_of(std::llround(steps), "step"),
                                              recipe.model.name, format_count(std::llround(wanted))),
                       .help = help});
}

double closing_seconds(const Job& job) {
  return (job.validation() != nullptr ? report::browser_seconds(job.judged()) : 0) +
         (job.recipe.fps > 0 ? measuring_seconds(job.recipe.fps) : 0);
}

double expected_seconds(const PlanReport& report) {
  const Interval& length = report.recipe.length;
  if (length.seconds > 0) return length.seconds;
  const Forecast& forecast = report.forecast;
  // A run that has made steps has its features.
  return forecast.start.seconds + static_cast<double>(length.steps - forecast.start.step) * forecast.step_seconds +
         forecast.ending_seconds + (forecast.start.step == 0 ? forecast.encoding_seconds : 0);
}

std::string describe(const PlanReport& report) {
  const auto& [recipe, plan, forecast] = report;
  const Json json = recipe_json(recipe);
  const auto augmentations = json["augment"].get<std::vector<std::string>>();
  const PublishedWeights* published = any_weights_called(recipe.weights);
  const std::string start = published != nullptr       ? fmt::format("{} weights", published->title)
                            : recipe.weights == "none" ? "from scratch"
                                                       : "from " + recipe.weights;
  const bool is_taught = recipe.spec->pupil && recipe.teacher != "none";
  constexpr std::array optimizers{"SGD", "AdamW", "Muon"};
  std::string lines = fmt::format(
      "model   {}, {}, {}, size {}{}\n"
      "recipe  batch {}, {}, learning rate {:g}, {}, {}{}{}\n"
      "plan    {}\n"
      "memory  about {} at its peak, of a budget of {}\n"
      "time    about {} a step, {}",
      recipe.model.name, start + (is_taught ? ", taught by a frozen backbone" : ""),
      count_of(std::ssize(recipe.model.classes), "class", "classes"), to_string(recipe.model.size),
      recipe.model.tile > 0 ? fmt::format(", on tiles of {}", recipe.model.tile) : "", recipe.batch,
      optimizers.at(static_cast<size_t>(recipe.optimizer)), recipe.lr,
      recipe.length.steps > 0 ? count_of(recipe.length.steps, "step") : "for " + format_seconds(recipe.length.seconds),
      augmentations.empty() ? "no augmentation" : fmt::format("augmented by {}", fmt::join(augmentations, ", ")),
      recipe.model.norm_group > 0 ? fmt::format("; BatchNorm over {}", count_of(recipe.model.norm_group, "image")) : "",
      recipe.average ? "; weights averaged" : "", describe(plan), format_bytes(forecast.planned_bytes),
      format_bytes(forecast.budget_bytes),
      forecast.step_seconds < 1 ? fmt::format("{:.0f} ms", 1000 * forecast.step_seconds)
                                : format_seconds(forecast.step_seconds),
      time_text(report));
  if (recipe.views > 0 || is_taught)
    lines += fmt::format("; up to {} to compute the images' features, unless they are cached",
                         format_seconds(forecast.encoding_seconds));
  if (recipe.views > 0 && recipe.fps == 0)
    lines += fmt::format("\nspeed   about {:.0f} ms to predict an image here", 1000 * forecast.image_seconds);
  return fmt::format("{}{}{}", lines, recipe.reasons.empty() ? "" : "\nchosen  ",
                     fmt::join(recipe.reasons, "\n        "));
}

}  // namespace lanner
