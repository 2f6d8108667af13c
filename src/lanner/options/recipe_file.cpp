#include "lanner/options/recipe_file.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include "lanner/base/ownership.h"
#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/options/training_table.h"

namespace lanner {
namespace {

constexpr std::string_view version_key = "--format-version";
constexpr int format_version = 1;
constexpr int64_t largest_file_bytes = mebibyte;

OptionValue value_of(const YAML::Node& node) {
  if (node.IsScalar()) return node.Scalar();
  if (node.IsSequence()) return node.as<OptionList>();
  OptionMap pairs;
  for (const auto& item : node)
    pairs.emplace_back(item.first.as<std::string>(), item.second.IsNull() ? "" : item.second.as<std::string>());
  return pairs;
}

OptionValue value_of(const Json& json) {
  const auto scalar = [](const Json& one) { return one.is_string() ? one.get<std::string>() : one.dump(); };
  if (json.is_primitive()) return scalar(json);
  OptionList items;
  OptionMap pairs;
  for (const auto& [key, item] : json.items()) pairs.emplace_back(key, items.emplace_back(scalar(item)));
  return json.is_array() ? OptionValue(items) : OptionValue(pairs);
}

/// Each option's value as one text, the same however it was written, and with what an absence means.
std::map<std::string, std::string> plain_texts(const OptionValues& values, const fs::path& file) {
  std::map<std::string, std::string> texts;
  const TrainOptions options = with_training_values({}, values, file);
  for (const auto& [option, set, is_given, saved, if_left_out] : training_table()) {
    const auto found = values.find(option.name);
    OptionValue value = found != values.end() ? found->second : if_left_out.value_or("");
    if (option.group == "data") value = is_given(options) ? value_of(saved({}, options)) : "";
    if (option.type == OptionType::list && found != values.end() && keywords_in(value).empty()) value = "none";
    texts[option.name] = text_of(value);
  }
  return texts;
}

}  // namespace

OptionValues read_options_file(const fs::path& file) {
  const auto refuse = [&](const std::string& cause, int64_t line) {
    fail(Failure::refused, "bad-config", fmt::format("cannot read the options in {}: {}", file.string(), cause),
         "write one option to a line, as in `batch: 8`", {.file = file, .line = line});
  };
  std::error_code read_file_reports_it;
  if (static_cast<int64_t>(fs::file_size(file, read_file_reports_it)) > largest_file_bytes) {
    refuse("it is larger than " + format_bytes(largest_file_bytes), 0);
  }
  OptionValues values;
  try {
    const YAML::Node root = YAML::Load(with_line_feeds(read_file(file)));
    if (!root.IsMap() && !root.IsNull()) refuse("it is not a map of options", 0);
    for (const auto& entry : root) {
      auto key = entry.first.as<std::string>();
      std::ranges::replace(key, '_', '-');
      if (entry.second.IsNull()) continue;
      if (!values.emplace("--" + key, value_of(entry.second)).second)
        refuse(key + " is given twice", entry.first.Mark().line + 1);
    }
  } catch (const YAML::Exception& error) {
    refuse(error.msg, error.mark.line + 1);
  }
  if (const auto version = values.extract(std::string(version_key))) {
    require_known_format(file, text_of(version.mapped()), format_version);
  }
  return values;
}

void write_options_file(const fs::path& file, const OptionValues& values) {
  YAML::Emitter yaml;
  yaml << YAML::BeginMap << std::string(version_key.substr(2)) << format_version;
  for (const auto& row : training_table()) {
    const auto found = values.find(row.option.name);
    if (found == values.end()) continue;
    yaml << found->first.substr(2);
    if (const auto* text = std::get_if<std::string>(&found->second)) yaml << *text;
    if (const auto* items = std::get_if<OptionList>(&found->second)) yaml << YAML::Flow << *items;
    if (const auto* pairs = std::get_if<OptionMap>(&found->second)) {
      yaml << YAML::BeginMap;
      for (const auto& [from, to] : *pairs) yaml << YAML::DoubleQuoted << from << YAML::DoubleQuoted << to;
      yaml << YAML::EndMap;
    }
  }
  yaml << YAML::EndMap;
  write_output(file, fmt::format("{}\n", yaml.c_str()));
}

OptionValues saved_options(const Recipe& recipe, const LoadOptions& load) {
  const TrainOptions options{.load = load};
  OptionValues values;
  for (const auto& row : training_table()) {
    if (const Json value = row.saved ? row.saved(recipe, options) : Json(); !value.is_null())
      values[row.option.name] = value_of(value);
  }
  return values;
}

Json recipe_json(const Recipe& recipe) {
  Json json;
  for (const auto& row : training_table()) {
    std::string key = row.option.name.substr(2);
    std::ranges::replace(key, '-', '_');
    if (const Json value = row.saved ? row.saved(recipe, {}) : Json(); !value.is_null()) json[key] = value;
  }
  json["classes"] = class_names(recipe.model.classes);
  return json;
}

TrainOptions resumed_options(TrainOptions options, const OptionValues& saved, const fs::path& file) {
  if (saved.empty()) return options;
  with_training_values({}, saved, file);  // so that a damaged file is refused whatever is given
  for (const auto& row : training_table()) {
    if (!row.saved || row.is_given(options)) continue;
    if (const auto found = saved.find(row.option.name); found != saved.end()) {
      row.set(options, found->second);
    } else if (row.if_left_out) {
      row.set(options, *row.if_left_out);
    }
  }
  return options;
}

bool compare_recipes(const OptionValues& saved, const OptionValues& now, bool extend, const fs::path& file) {
  const auto before = plain_texts(saved, file);
  const auto after = plain_texts(now, {});
  std::vector<std::string> differences;
  bool only_length = true;
  bool extended = false;
  for (const auto& row : training_table()) {
    const std::string& name = row.option.name;
    // The images' folder may move with the data; the images themselves are compared.
    if (before.at(name) == after.at(name) || name == "--images") continue;
    const bool is_length = name == "--steps" || name == "--time";
    extended = extended || is_length;
    if (extend && is_length) continue;
    const auto shown = [](const std::string& text) { return text.empty() ? "not set" : text; };
    differences.push_back(fmt::format("{} was {} and is now {}", name, shown(before.at(name)), shown(after.at(name))));
    only_length = only_length && is_length;
  }
  if (differences.empty()) return extended;
  fail(Failure::refused, "recipe-changed",
       fmt::format("{} holds a run with another recipe: {}", file.parent_path().string(), fmt::join(differences, "; ")),
       only_length ? "add --extend to make the run longer, or choose another --out"
                   : "leave those options out to resume it, or choose another --out",
       {.file = file});
}

}  // namespace lanner
