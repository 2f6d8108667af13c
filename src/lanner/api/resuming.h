#pragma once

#include "lanner/api/settings.h"

namespace lanner {

/// `options`, with what it leaves out of the recipe taken from the run's saved settings.
TrainOptions continued(TrainOptions options, const SettingValues& saved, const fs::path& file);

/// Throws `recipe-changed`, with the differences. With `extend`, the length may differ.
void require_same_recipe(SettingValues saved, SettingValues now, bool extend, const fs::path& file);

}  // namespace lanner
