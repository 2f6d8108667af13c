#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/yolo_layout.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/labels.h"

namespace lanner {
namespace {

struct YoloRow {
  int64_t class_id = 0;
  Label label;        ///< a box or a polygon, in shares of the image's sides
  std::string fault;  ///< why the row cannot be read; empty where it can
};

/// One line of a label file. With `keypoints`, what follows the box is passed over.
YoloRow parse_yolo_row(std::string_view line, bool keypoints) {
  line = line.substr(0, line.find('#'));
  // Beside decimal points a comma separates; without any, it is the decimal mark.
  std::vector<std::string_view> fields = split_fields(line, " \t;");
  const bool commas_separate = contains(line, ".") && (fields.size() == 1 || contains(line, ", "));
  if (commas_separate) fields = split_fields(line, " \t;,");

  const size_t count = fields.size();
  if (count < 5) return {.fault = fmt::format("{}, where a box has 5", count_of(std::ssize(fields), "value"))};
  if (keypoints) fields.resize(5);
  if (fields.size() == 6) return {.fault = "6 values: a prediction's score or a track id may have been left on"};
  if (fields.size() % 2 == 0) return {.fault = fmt::format("{} values, where a polygon has a class and pairs", count)};
  if (std::ssize(fields) / 2 > limits::vertices)
    return {.fault = fmt::format("over the limit of {} vertices", format_count(limits::vertices))};
  const auto class_id = parse_integer(fields[0]);
  if (!class_id) return {.fault = "the class is not a whole number"};

  Polygon values;
  values.reserve(fields.size() - 1);
  for (size_t i = 1; i < fields.size(); ++i) {
    const auto value = parse_number(fields[i]);
    if (!value) return {.fault = fmt::format("value {} is not a number", i + 1)};
    values.push_back(static_cast<float>(*value));
  }
  YoloRow row{.class_id = *class_id};
  if (values.size() == 4) {
    row.label.numbers = {values[0], values[1], values[2], values[3]};
  } else {
    row.label.mask = Polygons{std::move(values)};
  }
  return row;
}

struct NameTable {
  fs::path file;  ///< empty where nothing names the classes
  std::map<int64_t, int> entry_by_id;
};

bool is_names_file(const fs::path& file) {
  const std::string name = fold(file.filename().native());
  return name == "classes.txt" || name == "_classes.txt" || name == "labels.txt" || name == "names.txt" ||
         name == "_darknet.labels" || name.ends_with(".names");
}

std::map<int64_t, std::string> read_names(const fs::path& file) {
  std::map<int64_t, std::string> names;
  const std::string text = read_text(file, limits::settings_file_bytes);
  for (const Line& line : split_lines(text)) names.emplace(std::ssize(names), line.text);
  return names;
}

/// One table, or one for each folder that has its own list of names, since those may differ in order.
std::vector<NameTable> read_class_tables(const YoloSettings& settings, const Source& source, Labels& labels,
                                         Findings& findings) {
  std::vector<NameTable> tables;
  const auto add = [&](const fs::path& file, const std::map<int64_t, std::string>& names) {
    if (names.empty()) return;
    limits::require_within(std::ssize(names), limits::classes, "classes", file);
    NameTable& table = tables.emplace_back(NameTable{file});
    for (const auto& [id, name] : names) {
      table.entry_by_id[id] = static_cast<int>(labels.classes.size());
      labels.classes.push_back({.name = name, .key = std::to_string(id), .table = file});
    }
    if (settings.class_count && settings.class_count != std::ssize(names)) {
      findings.add(problems::class_count, {.file = settings.file,
                                           .excerpt = fmt::format("{} against {}", *settings.class_count,
                                                                  count_of(std::ssize(names), "name"))});
    }
  };
  add(settings.file, settings.names);
  if (const auto file = resolve_yolo_path(settings.names_file, {settings.file.parent_path()}, source.folders))
    add(*file, read_names(*file));
  if (tables.empty()) {
    for (const fs::path& file : source.folders.files_under(source.root)) {
      if (is_names_file(file)) findings.attempt([&] { add(file, read_names(file)); });
    }
  }
  if (tables.empty() && settings.class_count) {
    limits::require_within(*settings.class_count, limits::classes, "classes", settings.file);
    std::map<int64_t, std::string> numbers;
    for (int64_t id = 0; id < *settings.class_count; ++id) numbers[id] = std::to_string(id);
    add(settings.file, numbers);
  }
  if (tables.empty()) tables.emplace_back();
  return tables;
}

void read_rows(ImageRecord& record, NameTable& table, bool keypoints, Labels& labels, Findings& findings) {
  const std::string text = read_text(record.label_file, limits::label_file_bytes);
  for (const Line& line : split_lines(text)) {
    if (line.text.starts_with('#')) continue;
    YoloRow row = parse_yolo_row(line.text, keypoints);
    if (!row.fault.empty()) {
      findings.add(problems::bad_row, {.file = record.label_file,
                                       .line = line.number,
                                       .excerpt = fmt::format("{} ({})", excerpt_of(line.text), row.fault)});
      continue;
    }
    const auto [entry, is_new] = table.entry_by_id.try_emplace(row.class_id, labels.classes.size());
    if (is_new) {
      limits::require_within(std::ssize(table.entry_by_id), limits::classes, "classes", record.label_file);
      const std::string key = std::to_string(row.class_id);
      const bool own_name = table.file.empty() && row.class_id >= 0;
      labels.classes.push_back({.name = own_name ? key : "", .key = key, .table = table.file});
      if (own_name) findings.add(problems::unnamed_classes, {});
    }
    row.label.class_entry = entry->second;
    row.label.position = line.number;
    record.labels.push_back(std::move(row.label));
  }
}

/// Finds label files that serve two images, as a.txt does a.jpg and a.png, and those that serve none.
void check_pairs(const std::vector<ImageRecord>& records, const Source& source, Findings& findings) {
  std::unordered_map<std::string_view, const fs::path*> image_of;
  std::set<fs::path> label_folders;
  for (const ImageRecord& record : records) {
    if (record.label_file.empty()) continue;
    const fs::path* image = image_of.try_emplace(record.label_file, &record.image.path).first->second;
    if (*image != record.image.path) {
      findings.add(problems::ambiguous_image,
                   {.file = record.label_file, .excerpt = list_of_files({*image, record.image.path}, source.root)});
    }
    label_folders.insert(fs::path(record.label_file).parent_path());
  }
  ImageFinder finder(source.folders, source.root);
  for (const fs::path& folder : label_folders) {
    for (const fs::path& file : source.folders.files_under(folder)) {
      if (!has_suffix(file, ".txt") || image_of.contains(file.native()) || file.parent_path() != folder) continue;
      const std::string start = peek_file(file, 4 * kibibyte);
      const auto lines = split_lines(start);
      if (lines.empty() || !parse_yolo_row(lines[0].text, true).fault.empty()) continue;
      const auto images = finder.find(file.stem().native(), "", file, split_of_file(file, source.root));
      const bool has_image = std::ranges::any_of(
          images, [&](const fs::path& image) { return std::ranges::count(label_paths_for(image), file) > 0; });
      findings.add(has_image ? problems::outside_splits : problems::orphan_label, {.file = file});
    }
  }
}

void refuse_unlabelled_splits(const std::vector<ImageRecord>& records, Findings& findings) {
  std::map<std::string_view, const ImageRecord*> unlabelled;
  for (const ImageRecord& record : records) {
    const auto [entry, is_new] = unlabelled.try_emplace(record.split, &record);
    if (!record.label_file.empty() || !record.found) entry->second = nullptr;
  }
  for (const auto& [split, record] : unlabelled) {
    if (record == nullptr || ((split == "test" || split.empty()) && unlabelled.size() > 1)) continue;
    Diagnostic diagnostic{
        .code = "no-label-files",
        .message = fmt::format("no {}{}image has a label file; for {} these were tried", split,
                               split.empty() ? "" : " ", record->image.path.string()),
        .help = "put the labels in a folder named labels beside the one named images, or beside the images themselves"};
    for (const fs::path& path : label_paths_for(record->image.path)) diagnostic.examples.push_back({.file = path});
    findings.add(std::move(diagnostic));
  }
}

/// Whether any text file here holds YOLO rows.
bool has_rows(const Source& source) {
  return std::ranges::any_of(source.files_ending(".txt"), [](const fs::path& file) {
    const std::string start = peek_file(file, 4 * kibibyte);
    const auto lines = split_lines(start);
    return !lines.empty() && parse_yolo_row(lines[0].text, true).fault.empty();
  });
}

}  // namespace

Labels read_yolo(const Source& source, Findings& findings) {
  Labels labels{.box_format = "cxcywh", .normalised = true};
  const YoloSettings settings = find_yolo_settings(source);
  if (settings.file.empty() && source.files_ending(".txt").empty()) return labels;
  labels.records = list_yolo_images(settings, source, findings);
  const bool any_labelled =
      std::ranges::any_of(labels.records, [](const ImageRecord& record) { return !record.label_file.empty(); });
  if (settings.file.empty() && !any_labelled && !has_rows(source)) return {};

  std::vector<NameTable> tables = read_class_tables(settings, source, labels, findings);
  for (size_t i = 0; i < labels.records.size(); ++i) {
    ImageRecord& record = labels.records[i];
    report_reading(source, i + 1, labels.records.size());
    if (record.label_file.empty()) continue;
    NameTable& table = *std::ranges::max_element(tables, {}, [&](const NameTable& candidate) {
      return std::tuple(shared_depth(candidate.file, record.label_file),
                        -std::ranges::count(candidate.file.native(), '/'),
                        contains(fold(candidate.file.stem().native()), "class"));
    });
    findings.attempt([&] { read_rows(record, table, settings.keypoints, labels, findings); });
  }
  check_pairs(labels.records, source, findings);
  refuse_unlabelled_splits(labels.records, findings);
  return labels;
}

}  // namespace lanner
