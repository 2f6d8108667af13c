#include "lanner/dataset/formats/yolo_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

class ImageLister {
 public:
  ImageLister(Reader& reader, const YoloSettings& settings)
      : reader_(reader),
        settings_(settings),
        source_(reader.source),
        findings_(reader.findings),
        records_(reader.labels.records) {
    const fs::path folder = settings.file.empty() ? source_.root : settings.file.parent_path();
    if (!settings.base.empty()) {
      if (const auto base = locate(settings.base, {folder})) bases_.push_back(*base);
    }
    bases_.push_back(folder);
    if (folder != source_.root) bases_.push_back(source_.root);
    if (!settings.base.empty() && source_.options.edition > Edition::first) rank_bases(folder);
  }

  void list() {
    for (const YoloSettings::Entry& entry : settings_.entries) findings_.attempt([&] { add_entry(entry); });
    if (settings_.entries.empty()) add_lists_at_root();
    reader_.splits_are_final = !records_.empty() || !settings_.entries.empty();
    reader_.splits_are_final ? add_unlisted_splits() : add_every_picture();
  }

 private:
  /// A `path` from another machine may name some other folder here, or only end as one beside the file does. The folder
  /// that has the labelled images goes first.
  void rank_bases(const fs::path& folder) {
    const std::string_view written = settings_.base;
    for (const std::string_view name : split_fields(written, "/\\")) {
      const auto base = source_.folders.resolve(folder, written.substr(name.data() - written.data()));
      if (base && name != "..") bases_.push_back(*base);
    }
    const auto has_labels = [&](const fs::path& image) { return !record_for(image, "").label_file.empty(); };
    std::ranges::stable_partition(bases_, [&](const fs::path& base) {
      const auto path =
          settings_.entries.empty() ? std::nullopt : source_.folders.resolve(base, settings_.entries[0].path);
      return path &&
             (!fs::is_directory(*path) || std::ranges::any_of(ImageFinder(source_.folders, *path).all(), has_labels));
    });
  }

  /// Some trainers write paths from the working directory. That comes last, and only for the path as written,
  /// since it may hold some other dataset.
  std::optional<fs::path> locate(std::string_view written, const std::vector<fs::path>& bases) const {
    if (auto path = resolve_yolo_path(written, bases, source_.folders)) return path;
    std::error_code deleted;
    return source_.folders.resolve(fs::current_path(deleted), written);
  }

  ImageRecord record_for(const fs::path& image, std::string_view split) {
    ImageRecord record{.split = split, .image = {.path = image}};
    for (const fs::path& path : label_paths_for(image)) {
      const auto [folder, is_new] = label_folders_.try_emplace(path.parent_path());
      if (is_new) folder->second = source_.folders.resolve({}, folder->first);
      const auto file =
          folder->second ? source_.folders.resolve(*folder->second, path.filename().native()) : std::nullopt;
      if (!file) continue;
      record.label_file = *file;
      break;
    }
    return record;
  }

  /// Roboflow writes valid where people call the folder val, or the reverse.
  std::optional<fs::path> resolve_under_other_name(std::string_view written) const {
    for (const std::string_view name : split_fields(written, "/\\.")) {
      if (!is_one_of(fold(name), {"val", "valid", "validation"})) continue;
      for (const char* other : {"val", "valid", "validation"}) {
        const std::string path = std::string(written).replace(name.data() - written.data(), name.size(), other);
        if (auto found = resolve_yolo_path(path, bases_, source_.folders)) return found;
      }
    }
    return std::nullopt;
  }

  void add_entry(const YoloSettings::Entry& entry) {
    const size_t before = records_.size();
    Place place{.file = settings_.file, .line = entry.line, .excerpt = excerpt_of(entry.path)};
    auto path = locate(entry.path, bases_);
    if (!path) path = resolve_under_other_name(entry.path);
    if (path && fs::is_directory(*path)) {
      for (const fs::path& image : ImageFinder(source_.folders, *path).all())
        records_.push_back(record_for(image, entry.split));
    } else if (path && is_image_name(*path)) {
      records_.push_back(record_for(*path, entry.split));
    } else if (is_image_name(entry.path)) {
      return records_.push_back(
          {.split = entry.split, .image = {.path = entry.path}, .listed_at = place, .found = false});
    } else if (path) {
      add_list(*path, entry.split);
    }
    if (records_.size() == before) {
      place.excerpt +=
          path ? " holds no images" : fmt::format(" is not in {}, or in the working directory", bases_[0].string());
      findings_.add(entry.split == "test" ? problems::missing_test_split : problems::split_not_found, place);
    } else if (path && path != source_.folders.resolve(bases_[0], entry.path)) {
      place.excerpt += fmt::format(" is {}", path->string());
      findings_.add(problems::resolved_path, place);
    }
  }

  void add_list(const fs::path& list, std::string_view split) {
    std::vector<fs::path> bases = bases_;
    bases.insert(bases.begin(), list.parent_path());
    reader_.used_files.insert(list);
    const std::string text = read_text(list, limits::list_file_bytes);
    for (const Line& line : split_lines(text)) {
      if (line.text.starts_with('#')) continue;
      if (const auto image = locate(line.text, bases)) {
        records_.push_back(record_for(*image, split));
      } else {
        records_.push_back({.split = split,
                            .image = {.path = line.text},
                            .listed_at = Place{.file = list, .line = line.number},
                            .found = false});
      }
    }
  }

  void add_lists_at_root() {
    for (const fs::path& file : source_.files_ending(".txt")) {
      const std::string_view split = split_in_name(file.stem().native());
      if (split.empty() || file.parent_path() != bases_[0]) continue;
      const std::string start = peek_file(file, 4 * kibibyte);
      if (const auto lines = split_lines(start); !lines.empty() && is_image_name(lines[0].text)) {
        findings_.attempt([&] { add_list(file, split); });
      }
    }
  }

  /// Folders that have settings of their own are other datasets.
  void add_every_picture() {
    std::vector<fs::path> others;
    for (const fs::path& file : source_.folders.files_under(source_.root)) {
      if (!is_inside(bases_[0], file.parent_path()) && file != settings_.file && is_yolo_settings(file))
        others.push_back(file.parent_path());
    }
    for (const fs::path& image : ImageFinder(source_.folders, source_.root).all()) {
      if (std::ranges::none_of(others, [&](const fs::path& folder) { return is_inside(image, folder); }))
        records_.push_back(record_for(image, split_of_file(image, source_.root)));
    }
  }

  /// A split that the lists leave out belongs only if it lies as a listed one does: images/val beside images/train.
  void add_unlisted_splits() {
    const auto pattern_of = [&](const fs::path& image) {
      std::string pattern;
      for (const std::string_view name : split_fields(folders_below(image, bases_[0]), "/")) {
        pattern += split_in_name(name).empty() ? fmt::format("{}/", name) : "*/";
        if (contains(pattern, "*") && is_images_name(name)) break;
      }
      return pattern;
    };
    std::unordered_set<std::string> listed;
    std::set<std::string> patterns;
    std::set<std::string_view> named_splits;
    for (const ImageRecord& record : records_) {
      listed.insert(record.image.path);
      named_splits.insert(record.split);
      if (record.found) patterns.insert(pattern_of(record.image.path));
    }
    std::vector<ImageRecord> found;
    std::unordered_set<std::string> labelled_folders;
    for (const fs::path& image : ImageFinder(source_.folders, bases_[0]).all()) {
      const std::string_view split = split_of_file(image, bases_[0]);
      if (listed.contains(image) || split.empty() || named_splits.contains(split) ||
          !patterns.contains(pattern_of(image)))
        continue;
      found.push_back(record_for(image, split));
      if (!found.back().label_file.empty()) labelled_folders.insert(image.parent_path());
    }
    for (ImageRecord& record : found) {
      const fs::path folder = record.image.path.parent_path();
      if (!labelled_folders.contains(folder)) continue;
      if (named_splits.insert(record.split).second)
        findings_.add(problems::unlisted_split, {.file = folder, .excerpt = std::string(record.split)});
      records_.push_back(std::move(record));
    }
  }

  Reader& reader_;
  const YoloSettings& settings_;
  Source& source_;
  Findings& findings_;
  std::vector<ImageRecord>& records_;
  std::vector<fs::path> bases_;
  std::unordered_map<std::string, std::optional<fs::path>> label_folders_;
};

}  // namespace

std::optional<fs::path> resolve_yolo_path(std::string_view written, const std::vector<fs::path>& bases,
                                          Folders& folders) {
  const auto split_folder = [](std::string_view path) {
    return split_in_path(is_image_name(path) ? path.substr(0, path.find_last_of("/\\") + 1) : path);
  };
  for (std::string_view rest = written; !rest.empty();) {
    for (const fs::path& base : bases) {
      if (auto path = folders.resolve(base, rest)) return path;
    }
    const size_t slash = rest.find_first_of("/\\");
    if (slash == std::string_view::npos) break;
    const std::string_view dropped = rest.substr(0, slash);
    rest.remove_prefix(slash + 1);
    // valid/images must never shrink to images, which is some other split's.
    const bool names_a_base =
        std::ranges::any_of(bases, [&](const fs::path& base) { return base.filename() == dropped; });
    if (!split_in_name(dropped).empty() && split_folder(rest).empty() && !names_a_base) break;
  }
  return std::nullopt;
}

std::vector<fs::path> label_paths_for(const fs::path& image) {
  const fs::path name = image.stem() += ".txt";
  const fs::path folder = image.parent_path();
  std::vector<fs::path> paths;
  fs::path below = name;
  for (fs::path above = folder; above.has_relative_path() && paths.empty(); above = above.parent_path()) {
    if (is_images_name(above.filename().native())) paths.push_back(above.parent_path() / "labels" / below);
    below = above.filename() / below;
  }
  const auto add = [&](const fs::path& path) {
    if (std::ranges::find(paths, path) == paths.end()) paths.push_back(path);
  };
  add(folder / name);
  add(folder / "labels" / name);
  add(folder.parent_path() / "labels" / folder.filename() / name);
  if (split_in_name(folder.filename().native()).empty()) add(folder.parent_path() / "labels" / name);
  return paths;
}

void list_yolo_images(Reader& reader, const YoloSettings& settings) { ImageLister(reader, settings).list(); }

void keep_labelled_folders(Reader& reader) {
  std::unordered_set<std::string> labelled;
  for (const ImageRecord& record : reader.labels.records) {
    if (!record.label_file.empty()) labelled.insert(record.image.path.parent_path());
  }
  if (labelled.empty() || reader.splits_are_final) return;
  std::erase_if(reader.labels.records, [&](const ImageRecord& record) {
    return !labelled.contains(record.image.path.parent_path()) && record.split.empty() &&
           std::ranges::none_of(split_fields(folders_below(record.image.path, reader.source.root), "/"),
                                is_images_name);
  });
}

}  // namespace lanner
