#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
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

/// The items of a list, or of the lists in it.
std::vector<std::string> texts_in(const YAML::Node& node) {
  if (!node.IsSequence()) return {node.Scalar()};
  std::vector<std::string> texts;
  for (const auto& item : node) std::ranges::move(texts_in(item), std::back_inserter(texts));
  return texts;
}

std::vector<double> numbers_in(const YAML::Node& node) {
  std::vector<double> numbers;
  for (const std::string& text : texts_in(node)) {
    for (const std::string_view field : split_fields(text, node.IsScalar() ? ", ()" : " "))
      numbers.push_back(parse_number(field).value_or(NAN));
  }
  return numbers;
}

/// False for a key that says nothing of keypoints. `skeletons` has all the lists for each class.
bool read_point_key(const std::string& key, const YAML::Node& value, SkeletonLists& lists, YoloSettings& settings) {
  if (std::vector<double>* numbers = lists.numbers_under(key)) {
    *numbers = numbers_in(value);
  } else if (is_one_of(key, {"kpt_names", "keypoints"}) && value.IsSequence()) {
    lists.names = texts_in(value);
  } else if (key == "kpt_names" && value.IsMap()) {
    for (const auto& item : value) settings.lists_by_class[item.first.Scalar()].names = texts_in(item.second);
  } else if (key == "skeletons" && value.IsMap()) {
    for (const auto& item : value) {
      if (!item.second.IsMap()) return false;
      for (const auto& list : item.second)
        read_point_key(list.first.Scalar(), list.second, settings.lists_by_class[item.first.Scalar()], settings);
    }
  } else {
    return false;
  }
  return true;
}

/// Takes a key that is no setting: a class's name that was not indented, or something of no use.
void read_other_key(const std::string& key, const YAML::Node& name, const YAML::Node& value, bool names_are_blank,
                    YoloSettings& settings) {
  const Place place{.file = settings.file,
                    .line = name.Mark().line + 1,
                    .excerpt = excerpt_of(key + ": " + (value.IsScalar() ? value.Scalar() : "..."))};
  if (const auto id = parse_integer(key); id >= 0 && names_are_blank) {
    if (!settings.names.try_emplace(*id, scalar(value, "a class name", settings.file)).second)
      fail_yaml(settings.file, name.Mark(), fmt::format("class {} is named twice", key));
    settings.remarks.emplace_back(place, problems::unindented_names);
  } else if (key == "task") {
    settings.outlines = fold(trim(value.Scalar())).starts_with("seg");
    settings.corners = fold(trim(value.Scalar())) == "obb";
  } else if (!is_bookkeeping(key) && !is_one_of(key, {"download", "roboflow", "is_coco"})) {
    settings.remarks.emplace_back(place, problems::unused_field);
  }
}

YoloSettings parse_data_yaml(const std::string& text, const fs::path& file) {
  YAML::Node root;
  try {
    root = YAML::Load(with_line_feeds(text));
  } catch (const YAML::Exception& error) {
    fail_yaml(file, error.mark, error.msg);
  }
  int64_t values = 0;
  measure(root, 0, values, file);
  if (!root.IsMap()) fail_yaml(file, YAML::Mark(), "it is not a map of keys and values");

  YoloSettings settings{.file = file};
  std::set<std::string> keys;
  bool names_are_blank = false;
  for (const auto& item : root) {
    const std::string key = fold(trim(item.first.Scalar()));
    const YAML::Node value = item.second;
    const std::string_view split = split_of_key(key);
    names_are_blank |= key == "names" && value.IsNull();
    if (value.IsNull() || read_point_key(key, value, settings.shared_lists, settings)) continue;
    if (split.empty() && !is_one_of(key, {"path", "names", "nc", "kpt_shape"})) {
      read_other_key(key, item.first, value, names_are_blank, settings);
      continue;
    }
    if (!keys.insert(key).second) fail_yaml(file, item.first.Mark(), fmt::format("`{}` is given twice", key));
    if (!split.empty()) read_entries(value, split, settings);
    if (key == "path") settings.base = trim(value.Scalar());
    if (key == "names") read_names(value, settings);
    if (key == "nc") settings.class_count = whole_number(value, "nc", file);
    settings.keypoints |= key == "kpt_shape";
    if (key == "kpt_shape") settings.point_shape = numbers_in(value);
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

/// Names that say a file is the dataset's own, so that it is read, and its faults reported, whatever it holds.
bool has_usual_name(const fs::path& file) {
  const std::string stem = fold(file.stem().native());
  return (stem == "data" || stem == "dataset") && !has_suffix(file, ".data");
}

bool looks_like_settings(const fs::path& file) {
  const std::string text = fold(peek_file(file, 32 * kibibyte));
  const auto has_key = [&](std::string_view key) {
    return std::ranges::any_of(split_lines(text), [&](const Line& line) {
      return line.text.starts_with(key) && contains(":=", trim(line.text.substr(key.size())).substr(0, 1));
    });
  };
  return has_key("names") || (has_key("train") && (has_key("nc") || has_key("classes") || has_key("val")));
}

}  // namespace

YoloSettings read_yolo_settings(const fs::path& file) {
  const std::string text = read_text(file, limits::settings_file_bytes);
  return has_suffix(file, ".data") ? parse_darknet_data(text, file) : parse_data_yaml(text, file);
}

bool is_yolo_settings(const fs::path& file) {
  return (has_suffix(file, ".yaml") || has_suffix(file, ".yml") || has_suffix(file, ".data")) &&
         (has_usual_name(file) || looks_like_settings(file));
}

YoloSettings find_yolo_settings(Source& source) {
  std::vector<fs::path> files;
  for (const std::string_view suffix : {".yaml", ".yml", ".data"}) {
    std::ranges::copy_if(source.files_ending(suffix), std::back_inserter(files),
                         [&](const fs::path& file) { return !source.file.empty() || is_yolo_settings(file); });
  }
  if (files.empty()) return {};
  const auto rank = [](const fs::path& file) {
    return std::tuple(std::ranges::count(file.native(), '/'), has_suffix(file, ".data"), !has_usual_name(file),
                      fold(file.stem().native()) != "data");
  };
  const fs::path file = *std::ranges::min_element(files, {}, rank);
  std::erase_if(files, [&](const fs::path& other) { return rank(other) != rank(file); });
  if (files.size() > 1) {
    fail(Failure::refused, "several-datasets",
         fmt::format("there is more than one dataset here: {}", list_of_files(files, source.root)),
         "name the file of the one you mean, in place of the folder", {.file = source.root});
  }
  return read_yolo_settings(file);
}

}  // namespace lanner
