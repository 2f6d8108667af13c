#include "lanner/dataset/formats/yolo_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

bool is_images_name(const fs::path& name) {
  const std::string folded = fold(name.native());
  return folded == "images" || folded == "image" || folded == "img" || folded == "imgs" || folded == "jpegimages";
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

class Lister {
 public:
  Lister(const YoloSettings& settings, const Source& source, Findings& findings)
      : settings_(settings), source_(source), findings_(findings) {
    const fs::path folder = settings.file.empty() ? source.root : settings.file.parent_path();
    if (!settings.base.empty()) {
      if (const auto base = locate(settings.base, {folder})) bases_.push_back(*base);
    }
    bases_.push_back(folder);
    if (folder != source.root) bases_.push_back(source.root);
  }

  std::vector<ImageRecord> list() {
    for (const YoloSettings::Entry& entry : settings_.entries) findings_.attempt([&] { add_entry(entry); });
    if (settings_.entries.empty()) add_lists_at_root();
    add_unlisted_images();
    return std::move(records_);
  }

 private:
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

  void add_entry(const YoloSettings::Entry& entry) {
    const size_t before = records_.size();
    Place place{.file = settings_.file, .line = entry.line, .excerpt = excerpt_of(entry.path)};
    const auto path = locate(entry.path, bases_);
    if (path && fs::is_directory(*path)) {
      for (const fs::path& image : ImageFinder(source_.folders, *path).all())
        records_.push_back(record_for(image, entry.split));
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

  /// With no lists, this finds every image. With some, it finds the splits that they leave out.
  void add_unlisted_images() {
    std::unordered_set<std::string> listed;
    std::set<std::string_view> named_splits;
    for (const ImageRecord& record : records_) {
      listed.insert(record.image.path);
      named_splits.insert(record.split);
    }
    const bool bare = records_.empty() && settings_.entries.empty();
    const fs::path& root = bare ? source_.root : bases_[0];
    std::vector<ImageRecord> found;
    std::unordered_set<std::string> labelled_folders;
    for (const fs::path& image : ImageFinder(source_.folders, root).all()) {
      const std::string_view split = split_of_file(image, root);
      if (listed.contains(image) || (!bare && (split.empty() || named_splits.contains(split)))) continue;
      found.push_back(record_for(image, split));
      if (!found.back().label_file.empty()) labelled_folders.insert(image.parent_path());
    }
    for (ImageRecord& record : found) {
      const fs::path folder = record.image.path.parent_path();
      const bool belongs = labelled_folders.empty() ||
                           std::ranges::any_of(folder.lexically_relative(root), is_images_name) ||
                           !record.split.empty();
      if (!labelled_folders.contains(folder) && !(bare && belongs)) continue;
      if (!bare && named_splits.insert(record.split).second)
        findings_.add(problems::unlisted_split, {.file = folder, .excerpt = std::string(record.split)});
      records_.push_back(std::move(record));
    }
  }

  const YoloSettings& settings_;
  const Source& source_;
  Findings& findings_;
  std::vector<fs::path> bases_;
  std::unordered_map<std::string, std::optional<fs::path>> label_folders_;
  std::vector<ImageRecord> records_;
};

}  // namespace

YoloSettings find_yolo_settings(const Source& source) {
  std::vector<fs::path> files;
  for (const std::string_view suffix : {".yaml", ".yml", ".data"}) {
    std::ranges::copy_if(source.files_ending(suffix), std::back_inserter(files), [&](const fs::path& file) {
      return !source.file.empty() || has_usual_name(file) || looks_like_settings(file);
    });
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
  const std::string text = read_text(file, limits::settings_file_bytes);
  return has_suffix(file, ".data") ? parse_darknet_data(text, file) : parse_data_yaml(text, file);
}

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
    if (is_images_name(above.filename())) paths.push_back(above.parent_path() / "labels" / below);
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

std::vector<ImageRecord> list_yolo_images(const YoloSettings& settings, const Source& source, Findings& findings) {
  return Lister(settings, source, findings).list();
}

}  // namespace lanner
