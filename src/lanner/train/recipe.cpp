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
  if (recipe.optimizer == OptimizerKind::sgd) return 0.02 * relative_batch;
  const double rate = recipe.model.norm == Norm::frozen ? recipe.entry->adamw_rate : 1e-3;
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
  if (recipe.augmentations.flip) augment.push_back("flip");
  if (recipe.augmentations.scale) augment.push_back("scale");
  if (recipe.augmentations.color) augment.push_back("color");
  for (const Class& one : recipe.model.classes) json["classes"].push_back(one.name);
  return json;
}

}  // namespace lanner
