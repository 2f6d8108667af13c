#pragma once

#include "lanner/api/settings.h"

namespace lanner {

/// The settings in a YAML file. A key may have underscores for dashes; a list or a map stands for its comma form.
SettingValues read_config(const fs::path& file);

/// The settings that reproduce this recipe on the same data. A way to read data that is at its default is left out.
SettingValues recipe_settings(const Recipe& recipe, const LoadOptions& load);

/// Writes a file that read_config reads.
void write_config(const fs::path& file, const SettingValues& values);

}  // namespace lanner
