#include "training_arguments.h"

#include "lanner/api/config_file.h"

namespace lanner::cli {
namespace {

template <typename Options>
std::vector<Option> with_settings(std::vector<Option> own, const std::vector<Setting<Options>>& settings) {
  for (const auto& setting : settings)
    own.push_back({.name = "--" + setting.name,
                   .value_name = setting.placeholder,
                   .help = setting.help,
                   .suggestions = setting.usual_values});
  return own;
}

template <typename Options>
SettingValues values_of(const Arguments& arguments, const std::vector<Setting<Options>>& settings) {
  SettingValues values;
  for (const auto& setting : settings) {
    if (const std::string name = "--" + setting.name; arguments.has(name)) values[setting.name] = arguments.text(name);
  }
  return values;
}

}  // namespace

std::vector<Option> with_resource_options(std::vector<Option> own) {
  return with_settings(std::move(own), resource_settings());
}

Resources resources_of(const Arguments& arguments) {
  Resources resources;
  apply_settings(resources, values_of(arguments, resource_settings()));
  return resources;
}

std::vector<Option> with_training_options(std::vector<Option> own) {
  own.push_back({"--config", "FILE", "the options below as YAML, such as a run's recipe.yaml"});
  return with_settings(std::move(own), training_settings());
}

TrainOptions train_options_of(const Arguments& arguments) {
  TrainOptions options{.data = arguments.text("DATA")};
  if (const fs::path file = arguments.text("--config"); !file.empty()) apply_settings(options, read_config(file), file);
  apply_settings(options, values_of(arguments, training_settings()));
  return options;
}

}  // namespace lanner::cli
