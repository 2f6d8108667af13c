#include "lanner/train/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lanner {

double default_rate(const Recipe& recipe) {
  const double relative_batch = recipe.batch / 16.0;
  const OptimizerOptions& own = recipe.spec->optimizer;
  if (recipe.optimizer == OptimizerKind::sgd) return own.sgd.rate * relative_batch;
  const double rate = recipe.model.norm == recipe.spec->recipe.scratch_norm ? own.adamw.scratch_rate : own.adamw.rate;
  const PublishedWeights* start = recipe.spec->find_weights(recipe.weights);
  return std::round(rate * (start != nullptr ? start->rate_scale : 1) * std::sqrt(relative_batch) * 1e6) / 1e6;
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

bool mosaic_has_ended(const Recipe& recipe, double progress) {
  return (recipe.augmentations.mosaic || recipe.augmentations.mixup) && progress >= 0.85;
}

double average_share(int64_t update) { return std::max(1e-4, 10 / (9 + static_cast<double>(update))); }

}  // namespace lanner
