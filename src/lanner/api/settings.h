#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lanner/api/train_options.h"

namespace lanner {

/// One option as text, the same on a command line and in a YAML file.
template <typename Options>
struct Setting {
  std::string name;         ///< without the dashes
  std::string placeholder;  ///< empty for a flag, whose values are "true" and "false"
  std::string help;
  /// Throws std::invalid_argument with the form that the value must have, or Error.
  std::function<void(Options&, const std::string&)> set;
  std::vector<std::string> usual_values;  ///< for a shell to complete
};

using SettingValues = std::map<std::string, std::string>;

const std::vector<Setting<Resources>>& resource_settings();
/// The recipe, the routine, the resources and the ways to read data.
const std::vector<Setting<TrainOptions>>& training_settings();

/// Throws a usage error for a bad value, or for an unknown name, with the nearest one. `file` is where the values are
/// from, and is empty for the command line.
void apply_settings(Resources& resources, const SettingValues& values);
void apply_settings(TrainOptions& options, const SettingValues& values, const fs::path& file = {});

}  // namespace lanner
