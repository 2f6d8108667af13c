#include "lanner/dataset/formats/yolo_names.h"

#include <fmt/format.h>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

bool is_names_file(const fs::path& file) {
  const std::string name = fold(file.filename().native());
  return is_one_of(name, {"classes.txt", "_classes.txt", "labels.txt", "names.txt", "_darknet.labels"}) ||
         name.ends_with(".names");
}

/// Each folder on the way from a label file up to `home`, or to where their paths part, with the classes used below it.
std::map<fs::path, std::set<int>> folders_around_labels(const std::vector<ImageRecord>& records, const fs::path& home) {
  std::map<fs::path, std::set<int>> innermost;
  for (const ImageRecord& record : records) {
    if (record.label_file.empty()) continue;
    std::set<int>& entries = innermost[fs::path(record.label_file).parent_path()];
    for (const Label& label : record.labels) entries.insert(label.class_entry);
  }
  std::map<fs::path, std::set<int>> all;
  for (const auto& [start, entries] : innermost) {
    for (fs::path folder = start; folder == home || !is_inside(home, folder); folder = folder.parent_path()) {
      all[folder].insert(entries.begin(), entries.end());
      if (folder == home) break;
    }
  }
  return all;
}

std::map<int64_t, std::string> names_in_list(const fs::path& file) {
  std::map<int64_t, std::string> names;
  const std::string text = read_text(file, limits::settings_file_bytes);
  for (const Line& line : split_lines(text)) names.emplace(std::ssize(names), line.text);
  return names;
}

}  // namespace

YoloNames::YoloNames(Reader& reader, const YoloSettings& settings) : reader_(reader), settings_(settings) {
  Source& source = reader.source;
  add_table(settings.file, settings.names);
  if (const auto file = resolve_yolo_path(settings.names_file, {settings.file.parent_path()}, source.folders))
    add_table(*file, names_in_list(*file));
  settings_have_names_ = !tables_.empty();
  if (tables_.empty()) {
    std::set<fs::path> lists;
    std::ranges::copy_if(source.folders.files_under(source.root), std::inserter(lists, lists.end()), is_names_file);
    for (const auto& [folder, entries] : folders_around_labels(reader.labels.records, source.root))
      std::ranges::copy_if(source.folders.files_in(folder), std::inserter(lists, lists.end()), is_names_file);
    for (const fs::path& file : lists) reader.findings.attempt([&] { add_table(file, names_in_list(file)); });
  }
  if (tables_.empty() && settings.class_count) {
    limits::require_within(*settings.class_count, limits::classes, "classes", settings.file);
    Names numbers;
    for (int64_t id = 0; id < *settings.class_count; ++id) numbers[id] = std::to_string(id);
    add_table(settings.file, numbers);
  }
  if (tables_.empty()) tables_.emplace_back();
}

void YoloNames::add_table(const fs::path& file, const Names& names) {
  if (names.empty()) return;
  limits::require_within(std::ssize(names), limits::classes, "classes", file);
  reader_.used_files.insert(file);
  Table& table = tables_.emplace_back(Table{file});
  for (const auto& [id, name] : names) {
    table.entry_by_id[id] = static_cast<int>(reader_.labels.classes.size());
    reader_.labels.classes.push_back({.name = name, .key = std::to_string(id), .table = file});
  }
  if (settings_.class_count && settings_.class_count != std::ssize(names)) {
    reader_.findings.add(problems::class_count, {.file = settings_.file,
                                                 .excerpt = fmt::format("{} against {}", *settings_.class_count,
                                                                        count_of(std::ssize(names), "name"))});
  }
}

YoloNames::Table& YoloNames::table_for(const fs::path& label_folder) {
  Table*& table = table_of_folder_[label_folder];
  if (table != nullptr) return *table;
  const auto rank = [&](const Table& one) {
    return std::tuple(shared_depth(one.file, label_folder / ""), -std::ranges::count(one.file.native(), '/'),
                      contains(fold(one.file.stem().native()), "class"));
  };
  table = &*std::ranges::max_element(tables_, {}, rank);
  // Two lists in one folder that disagree leave the ids open.
  for (const Table& other : tables_) {
    if (other.file.parent_path() != table->file.parent_path() || &other == table) continue;
    if (names_in_list(other.file) != names_in_list(table->file))
      reader_.findings.add(problems::unused_name_list,
                           {.file = other.file, .excerpt = "it differs from " + table->file.filename().string()});
  }
  return *table;
}

int YoloNames::class_entry(const ImageRecord& record, int64_t id) {
  Table& table = tables_.size() == 1 ? tables_[0] : table_for(fs::path(record.label_file).parent_path());
  const auto [entry, is_new] = table.entry_by_id.try_emplace(id, reader_.labels.classes.size());
  if (is_new) {
    limits::require_within(std::ssize(table.entry_by_id), limits::classes, "classes", record.label_file);
    const std::string key = std::to_string(id);
    const bool own_name = table.file.empty() && id >= 0;
    reader_.labels.classes.push_back({.name = own_name ? key : "", .key = key, .table = table.file});
    if (own_name) reader_.findings.add(problems::unnamed_classes, {});
  }
  return entry->second;
}

void YoloNames::refuse_other_lists() {
  if (!settings_have_names_) return;
  const fs::path home = settings_.file.parent_path();
  for (const auto& [folder, entries] : folders_around_labels(reader_.labels.records, home)) {
    for (const fs::path& file : reader_.source.folders.files_in(folder)) {
      const bool is_list = is_names_file(file) || (folder != home && is_yolo_settings(file));
      if (is_list && reader_.used_files.insert(file).second) compare(file, entries, folder == home);
    }
  }
}

void YoloNames::compare(const fs::path& list, const std::set<int>& used_entries, bool is_beside_settings) {
  Names names;
  if (!Findings().attempt([&] { names = is_names_file(list) ? names_in_list(list) : read_yolo_settings(list).names; }))
    return reader_.leave_out(list, "it cannot be read");
  for (const int index : used_entries) {
    const ClassEntry& entry = reader_.labels.classes[index];
    const auto other = names.find(parse_integer(entry.key).value_or(-1));
    if (entry.name.empty() || other == names.end() || other->second == entry.key ||
        plain_key(fold(trim(other->second))) == plain_key(fold(trim(entry.name))))
      continue;
    return reader_.findings.add(
        is_beside_settings ? problems::unused_name_list : problems::two_name_lists,
        {.file = list,
         .excerpt = excerpt_of(fmt::format("class {} is {} here, and {} in {}", entry.key, other->second, entry.name,
                                           fs::path(entry.table).filename().string()))});
  }
}

}  // namespace lanner
