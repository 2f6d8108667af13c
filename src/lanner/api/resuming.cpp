#include "lanner/api/resuming.h"

#include <fmt/ranges.h>

namespace lanner {

TrainOptions continued(TrainOptions options, const SettingValues& saved, const fs::path& file) {
  TrainOptions earlier;
  apply_settings(earlier, saved, file);
  const auto inherit = [&](auto... fields) {
    ((options.recipe.*fields = options.recipe.*fields ? options.recipe.*fields : earlier.recipe.*fields), ...);
  };
  using Own = RecipeOptions;
  inherit(&Own::model, &Own::weights, &Own::size, &Own::optimizer, &Own::batch, &Own::lr, &Own::seed, &Own::length,
          &Own::lr_steps, &Own::augmentations, &Own::average, &Own::norm_group);
  for (const LoadSwitch& one : load_switches()) {
    if (one.get(options.load).empty()) one.set(options.load, one.get(earlier.load));
  }
  return options;
}

void require_same_recipe(SettingValues saved, SettingValues now, bool extend, const fs::path& file) {
  std::vector<std::string> differences;
  bool only_length = true;
  for (const Setting<TrainOptions>& setting : training_settings()) {
    const std::string& name = setting.name;
    const bool is_length = name == "steps" || name == "time";
    // The images' folder may move with the data; the images themselves are compared.
    if (saved[name] == now[name] || (extend && is_length) || name == "images") continue;
    const auto shown = [](const std::string& text) { return text.empty() ? "not set" : text; };
    differences.push_back(fmt::format("--{} was {} and is now {}", name, shown(saved[name]), shown(now[name])));
    only_length = only_length && is_length;
  }
  if (differences.empty()) return;
  fail(Failure::refused, "recipe-changed",
       fmt::format("{} holds a run with another recipe: {}", file.parent_path().string(), fmt::join(differences, "; ")),
       only_length ? "add --extend to make the run longer, or choose another --out"
                   : "leave those options out to resume it, or choose another --out",
       {.file = file});
}

}  // namespace lanner
