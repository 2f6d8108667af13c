#include "lanner/api/config_file.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr std::string_view version_key = "format-version";
constexpr int format_version = 1;
constexpr int64_t largest_file_bytes = mebibyte;

std::string with_dashes(std::string key) {
  std::ranges::replace(key, '_', '-');
  return key;
}

std::string text_of(const YAML::Node& node) {
  if (node.IsScalar()) return node.Scalar();
  std::vector<std::string> items;
  for (const auto& item : node) {
    items.push_back(node.IsMap() ? item.first.as<std::string>() + "=" + item.second.as<std::string>()
                                 : item.as<std::string>());
  }
  return fmt::format("{}", fmt::join(items, ","));
}

std::string text_of(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(text_of(item));
  return items.empty() ? "none" : fmt::format("{}", fmt::join(items, ","));
}

}  // namespace

SettingValues read_config(const fs::path& file) {
  const auto refuse = [&](const std::string& cause, int64_t line) {
    fail(Failure::refused, "bad-config", fmt::format("cannot read the options in {}: {}", file.string(), cause),
         "write one option to a line, as in `batch: 8`", {.file = file, .line = line});
  };
  std::error_code read_file_reports_it;
  if (static_cast<int64_t>(fs::file_size(file, read_file_reports_it)) > largest_file_bytes) {
    refuse("it is larger than " + format_bytes(largest_file_bytes), 0);
  }
  SettingValues values;
  try {
    const YAML::Node root = YAML::Load(read_file(file));
    if (!root.IsMap() && !root.IsNull()) refuse("it is not a map of options", 0);
    for (const auto& entry : root) {
      const std::string key = with_dashes(entry.first.as<std::string>());
      if (entry.second.IsNull()) continue;
      if (!values.emplace(key, text_of(entry.second)).second)
        refuse(key + " is given twice", entry.first.Mark().line + 1);
    }
  } catch (const YAML::Exception& error) {
    refuse(error.msg, error.mark.line + 1);
  }
  if (const auto version = values.extract(std::string(version_key))) {
    require_known_format(file, version.mapped(), format_version);
  }
  return values;
}

SettingValues recipe_settings(const Recipe& recipe, const LoadOptions& load) {
  SettingValues values;
  const Json json = recipe_json(recipe);
  for (const auto& [key, value] : json.items()) {
    if (key != "classes") values[with_dashes(key)] = text_of(value);
  }
  for (const LoadSwitch& one : load_switches()) {
    if (const std::string text = one.get(load); !text.empty()) values[std::string(one.name)] = text;
  }
  return values;
}

void write_config(const fs::path& file, const SettingValues& values) {
  YAML::Emitter yaml;
  yaml << YAML::BeginMap << std::string(version_key) << format_version;
  for (const Setting<TrainOptions>& setting : training_settings()) {
    if (const auto found = values.find(setting.name); found != values.end()) yaml << found->first << found->second;
  }
  yaml << YAML::EndMap;
  write_file(file, fmt::format("{}\n", yaml.c_str()));
}

}  // namespace lanner
