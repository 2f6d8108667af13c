
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// The lists of one dataset. A devkit has one such for each year.
struct SplitLists {
  fs::path dataset;
  bool in_image_sets = false;
  std::map<std::string_view, std::vector<fs::path>> files;  ///< by split, or "trainval"
};

bool is_plain_list(const fs::path& file) { return file.stem().native().find_first_of("_- ") == std::string::npos; }

std::vector<SplitLists> find_split_lists(Reader& reader) {
  Source& source = reader.source;
  std::map<fs::path, std::vector<fs::path>> by_folder;
  for (const fs::path& file : source.files()) {
    const bool is_text = has_suffix(file, ".txt") || has_suffix(file, ".csv") || has_suffix(file, ".lst");
    if (is_text && !reader.used_files.contains(file) && !split_in_name(file.stem().native()).empty() &&
        source.kind_of(file).format.empty())
      by_folder[file.parent_path()].push_back(file);
  }
  std::map<fs::path, SplitLists> by_dataset;
  for (auto& [folder, files] : by_folder) {
    const std::string name = fold(folder.filename().native());
    const fs::path sets = name == "imagesets" ? folder : folder.parent_path();
    SplitLists lists{folder, folder != source.root && fold(sets.filename().native()) == "imagesets"};
    if (lists.in_image_sets) {
      lists.dataset = sets.parent_path();
    } else if (folder != source.root && std::ranges::none_of(source.folders.files_under(folder), is_image_name)) {
      lists.dataset = folder.parent_path();
    }
    // Lists by class, such as cat_train.txt, count only where there is no train.txt.
    if (std::ranges::any_of(files, is_plain_list)) std::erase_if(files, std::not_fn(is_plain_list));
    for (const fs::path& file : files) {
      const std::string stem = file.stem();
      lists.files[has_word(stem, {"trainval"}) ? "trainval" : split_in_name(stem)].push_back(file);
    }
    const auto known = by_dataset.find(lists.dataset);
    const bool is_better =
        known == by_dataset.end() || name == "main" || (lists.in_image_sets && !known->second.in_image_sets);
    if (is_better && name != "action" && name != "layout") by_dataset[lists.dataset] = lists;
  }
  std::vector<SplitLists> all;
  all.reserve(by_dataset.size());
  for (auto& [dataset, lists] : by_dataset) all.push_back(std::move(lists));
  return all;
}

/// The path on a line, which may go on with a label file's path or with a class's 1 or -1.
std::string_view path_on(std::string_view line) {
  const std::vector<std::string_view> fields = split_fields(line, " \t,");
  const auto end_of = [&](std::string_view field) { return line.substr(0, field.data() + field.size() - line.data()); };
  const auto picture = std::ranges::find_if(fields, [](std::string_view field) { return is_image_name(field); });
  if (picture != fields.end()) return end_of(*picture);
  const bool has_more =
      fields.size() > 1 && (is_one_of(fields.back(), {"-1", "0", "1"}) || has_suffix(fields.back(), ".xml"));
  return has_more ? end_of(fields[fields.size() - 2]) : line;
}

/// Finds records by the ends of their paths.
class RecordIndex {
 public:
  RecordIndex(const std::vector<ImageRecord>& records, const fs::path& dataset) {
    for (const bool labelled : {true, false}) {
      std::unordered_map<std::string, std::set<size_t>> own;
      for (size_t i = 0; i < records.size(); ++i) {
        const ImageRecord& record = records[i];
        if (record.label_file.empty() == labelled ||
            !is_inside(labelled ? fs::path(record.label_file) : record.image.path, dataset))
          continue;
        for (const std::string& key : keys_of(record.image.path.native())) own[key].insert(i);
        if (!has_suffix(record.label_file, ".xml")) continue;
        for (const std::string& key : keys_of(record.label_file)) own[key].insert(i);
      }
      records_.merge(own);
    }
  }

  std::set<size_t> find(std::string_view line) const {
    for (const std::string_view path : {line, path_on(line)}) {
      for (const std::string& key : keys_of(path)) {
        if (const auto entry = records_.find(key); entry != records_.end()) return entry->second;
      }
    }
    return {};
  }

 private:
  /// "a/b/stem", "b/stem" and "stem". A line with two paths has none.
  static std::vector<std::string> keys_of(std::string_view path) {
    const std::string folded = fold(path);
    std::vector<std::string_view> names = split_fields(folded, "/\\");
    if (names.empty() || (contains(path, "/") && !path.starts_with('/') && path_on(path) != path)) return {};
    std::vector<std::string> keys{written_stem(names.back())};
    for (names.pop_back(); !names.empty() && keys.size() < 3; names.pop_back())
      keys.insert(keys.begin(), fmt::format("{}/{}", names.back(), keys.front()));
    return keys;
  }

  std::unordered_map<std::string, std::set<size_t>> records_;
};

class ListReader {
 public:
  explicit ListReader(Reader& reader) : reader_(reader), records_(reader.labels.records), listed_(records_.size()) {}

  void read(const SplitLists& lists) {
    const RecordIndex index(records_, lists.dataset);
    if (!lists.in_image_sets && !names_a_record(lists, index)) return;
    std::set<std::string> in_any;
    for (const std::string_view name : {"val", "train", "test", "trainval"}) {
      const auto files = lists.files.find(name);
      // trainval.txt repeats train.txt and val.txt, and stands in for whichever is absent.
      const bool repeats = name == "trainval";
      if (files == lists.files.end()) continue;
      reader_.used_files.insert(files->second.begin(), files->second.end());
      if (repeats && lists.files.contains("train") && lists.files.contains("val")) continue;
      const std::string_view split = !repeats ? name : lists.files.contains("train") ? "val" : "train";
      std::set<std::string> in_split;
      for (const fs::path& file : files->second) {
        const std::string text = read_text(file, limits::list_file_bytes);
        for (const Line& line : split_lines(text)) {
          std::set<size_t> found = index.find(line.text);
          // KITTI numbers training/ and testing/ alike.
          std::erase_if(found, [&](size_t i) {
            return split == "test" && records_[i].split == "train" && records_.back().split == "test";
          });
          const bool is_header = line.number == 1 && has_suffix(file, ".csv");
          if (found.empty() && (is_header || line.text.starts_with('#'))) continue;
          const std::string key =
              found.empty() ? fold(written_stem(path_on(line.text))) : fmt::format("/{}", *found.begin());
          const bool is_new = in_any.insert(key).second;
          const bool is_new_here = in_split.insert(key).second;
          if (repeats ? is_new : is_new_here || files->second.size() == 1) add(found, split, file, line);
        }
      }
    }
    if (!lists.in_image_sets) return;
    // The lists by class and for other tasks say nothing more.
    for (const fs::path& file : reader_.source.files_ending(".txt")) {
      if (contains(fold(folders_below(file, lists.dataset)), "imagesets") &&
          !split_in_name(file.stem().native()).empty())
        reader_.used_files.insert(file);
    }
  }

  void finish() {
    if (ordered_.empty()) return;
    for (size_t i = 0; i < records_.size(); ++i) {
      if (!listed_[i] && !records_[i].label_file.empty()) ordered_.emplace_back(std::move(records_[i])).split = "";
    }
    records_ = std::move(ordered_);
  }

 private:
  static bool names_a_record(const SplitLists& lists, const RecordIndex& index) {
    return std::ranges::any_of(lists.files, [&](const auto& entry) {
      const std::string text = peek_file(entry.second[0], 4 * kibibyte);
      return std::ranges::any_of(split_lines(text), [&](const Line& line) { return !index.find(line.text).empty(); });
    });
  }

  void add(const std::set<size_t>& found, std::string_view split, const fs::path& file, const Line& line) {
    const Place place{.file = file, .line = line.number, .excerpt = excerpt_of(line.text)};
    const auto is_another = [&](size_t i) { return records_[i].image.path != records_[*found.begin()].image.path; };
    if (std::ranges::any_of(found, is_another)) reader_.findings.add(problems::ambiguous_image, place);
    for (const size_t i : found) {
      listed_[i] = true;
      ordered_.emplace_back(records_[i]).split = split;
    }
    // In VOC, the lists say which images there are, with or without an XML file.
    if (!found.empty() || reader_.labels.format != "voc") return;
    ImageRecord& record = ordered_.emplace_back();
    take_image(reader_, record, reader_.source.finder().find(path_on(line.text), file, split), path_on(line.text));
    if (!record.found) record.listed_at = place;
    record.split = split;
  }

  Reader& reader_;
  std::vector<ImageRecord>& records_;
  std::vector<bool> listed_;
  std::vector<ImageRecord> ordered_;
};

}  // namespace

void apply_split_lists(Reader& reader) {
  if (reader.splits_are_final) return;
  std::set<std::string_view> splits;
  for (const ImageRecord& record : reader.labels.records) {
    if (!record.label_file.empty()) splits.insert(record.split);
  }
  ListReader lists(reader);
  for (const SplitLists& one : find_split_lists(reader)) {
    // Files or folders that divide the data already stand, except against VOC's own lists.
    if (splits.size() == 1 || (one.in_image_sets && reader.labels.format == "voc")) lists.read(one);
  }
  lists.finish();
}

}  // namespace lanner
