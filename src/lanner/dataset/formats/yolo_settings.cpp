#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "lanner/dataset/formats/yolo_layout.h"
#include "lanner/dataset/input/folders.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

[[noreturn]] void fail_yaml(const fs::path& file, const YAML::Mark& mark, std::string_view reason) {
  fail(Failure::refused, "bad-yaml", "the dataset's YAML file cannot be read",
       "it needs `train: FOLDER`, `val: FOLDER` and `names: [first, second]`; indent with spaces, and quote text that "
       "has a colon",
       {.file = file, .line = mark.line + 1, .excerpt = excerpt_of(reason)});
}

/// Aliases share their nodes, so a small file can stand for a huge tree. This walks it only as far as the limits.
void measure(const YAML::Node& node, int64_t depth, int64_t& values, const fs::path& file) {
  limits::require_within(depth, limits::nesting, "levels of nesting", file);
  limits::require_within(++values, limits::yaml_values, "values once its aliases are expanded", file);
  for (const auto& item : node)
    measure(node.IsMap() ? item.second : static_cast<const YAML::Node&>(item), depth + 1, values, file);
}

std::string scalar(const YAML::Node& node, std::string_view what, const fs::path& file) {
  if (!node.IsScalar() || trim(node.Scalar()).empty())
    fail_yaml(file, node.Mark(), fmt::format("{} is not plain text", what));
  return node.Scalar();
}

int64_t whole_number(const YAML::Node& node, std::string_view what, const fs::path& file) {
  const auto value = parse_integer(trim(scalar(node, what, file)));
  if (!value || *value < 0)
    fail_yaml(file, node.Mark(), fmt::format("{} is not a whole number: {}", what, node.Scalar()));
  return *value;
}

void read_names(const YAML::Node& node, YoloSettings& settings) {
  const fs::path& file = settings.file;
  if (node.IsScalar()) {
    if (!has_suffix(node.Scalar(), ".txt") && !has_suffix(node.Scalar(), ".names")) {
      fail_yaml(file, node.Mark(), "names is neither a list nor a map of ids: " + node.Scalar());
    }
    settings.names_file = node.Scalar();
  }
  for (const auto& item : node) {
    const int64_t id = node.IsMap() ? whole_number(item.first, "a class id", file) : std::ssize(settings.names);
    const YAML::Node name = node.IsMap() ? item.second : static_cast<const YAML::Node&>(item);
    if (!settings.names.try_emplace(id, scalar(name, "a class name", file)).second) {
      fail_yaml(file, name.Mark(), fmt::format("class {} is named twice", id));
    }
  }
}

void read_entries(const YAML::Node& node, std::string_view split, YoloSettings& settings) {
  if (node.IsSequence()) {
    for (const auto& item : node) read_entries(item, split, settings);
  } else if (!node.IsScalar() || !trim(node.Scalar()).empty()) {
    settings.entries.push_back(
        {split, std::string(trim(scalar(node, "a split's path", settings.file))), node.Mark().line + 1});
  }
}

std::string_view split_of_key(std::string_view key) {
  return key == "train"                                          ? "train"
         : key == "val" || key == "valid" || key == "validation" ? "val"
         : key == "test"                                         ? "test"
                                                                 : "";
}

}  // namespace

YoloSettings parse_data_yaml(const std::string& text, const fs::path& file) {
  YAML::Node root;
  try {
    root = YAML::Load(text);
  } catch (const YAML::Exception& error) {
    fail_yaml(file, error.mark, error.msg);
  }
  int64_t values = 0;
  measure(root, 0, values, file);
  if (!root.IsMap()) fail_yaml(file, YAML::Mark(), "it is not a map of keys and values");

  YoloSettings settings{.file = file};
  std::set<std::string> keys;
  for (const auto& item : root) {
    const std::string key = fold(trim(item.first.Scalar()));
    const YAML::Node value = item.second;
    const std::string_view split = split_of_key(key);
    if (value.IsNull() || (split.empty() && key != "path" && key != "names" && key != "nc" && key != "kpt_shape"))
      continue;
    if (!keys.insert(key).second) fail_yaml(file, item.first.Mark(), fmt::format("`{}` is given twice", key));
    if (!split.empty()) read_entries(value, split, settings);
    if (key == "path") settings.base = trim(value.Scalar());
    if (key == "names") read_names(value, settings);
    if (key == "nc") settings.class_count = whole_number(value, "nc", file);
    settings.keypoints |= key == "kpt_shape";
  }
  return settings;
}

YoloSettings parse_darknet_data(std::string_view text, const fs::path& file) {
  YoloSettings settings{.file = file};
  for (const Line& line : split_lines(text)) {
    const size_t equals = line.text.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string key = fold(trim(line.text.substr(0, equals)));
    const std::string value(trim(line.text.substr(equals + 1)));
    if (const auto split = split_of_key(key); !split.empty() && !value.empty())
      settings.entries.push_back({split, value, line.number});
    if (key == "names") settings.names_file = value;
    if (key == "classes") settings.class_count = parse_integer(value);
  }
  return settings;
}

}  // namespace lanner
