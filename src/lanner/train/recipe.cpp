#include "lanner/train/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lanner {
namespace {

std::string duration_text(double seconds) { return fmt::format("{:.10g}s", seconds); }

}  // namespace

double default_rate(const Recipe& recipe) {
  const double relative_batch = recipe.batch / 16.0;
  if (recipe.optimizer == OptimizerKind::sgd) return recipe.entry->sgd.rate * relative_batch;
  const double rate = recipe.model.norm == Norm::frozen ? recipe.entry->adamw_rate : recipe.entry->scratch_adamw_rate;
  return std::round(rate * std::sqrt(relative_batch) * 1e6) / 1e6;
}

double rate_factor(const Recipe& recipe, Moment origin, Moment now, double progress) {
  constexpr double warm_up_share = 0.08;
  constexpr double longest_warm_up_steps = 500;
  constexpr double final_share = 0.01;
  const auto steps = static_cast<double>(now.step - origin.step + 1);
  const double warmed = std::min(1.0, std::max(steps / longest_warm_up_steps, progress / warm_up_share));
  if (recipe.lr_steps.empty()) {
    return warmed * std::lerp(final_share, 1.0, (1 + std::cos(std::numbers::pi * progress)) / 2);
  }
  const auto drops = std::ranges::count_if(recipe.lr_steps, [&](Interval at) { return at.has_passed({}, now); });
  return warmed * std::pow(0.1, drops);
}

bool is_closing(const Recipe& recipe, double progress) {
  return (recipe.augmentations.mosaic || recipe.augmentations.mixup) && progress >= 0.85;
}

double average_share(int64_t update) { return std::max(1e-4, 10 / (9 + static_cast<double>(update))); }

Json recipe_json(const Recipe& recipe) {
  Json json{{"model", recipe.model.name},
            {"weights", recipe.weights},
            {"size", to_string(recipe.model.size)},
            {"optimizer", recipe.optimizer == OptimizerKind::sgd ? "sgd" : "adamw"},
            {"batch", recipe.batch},
            {"lr", recipe.lr},
            {"seed", recipe.seed}};
  if (recipe.length.steps > 0) {
    json["steps"] = recipe.length.steps;
  } else {
    json["time"] = duration_text(recipe.length.seconds);
  }
  for (const Interval& at : recipe.lr_steps) {
    json["lr_steps"].push_back(at.steps > 0 ? Json(at.steps) : Json(duration_text(at.seconds)));
  }
  Json& augment = json["augment"] = Json::array();
  for (const auto& [name, is_on] : augmentation_names) {
    if (recipe.augmentations.*is_on) augment.push_back(name);
  }
  if (recipe.average || recipe.entry->average) json["average"] = recipe.average ? "on" : "off";
  if (recipe.model.norm_group > 0) json["norm_group"] = recipe.model.norm_group;
  for (const Class& one : recipe.model.classes) json["classes"].push_back(one.name);
  return json;
}

}  // namespace lanner
