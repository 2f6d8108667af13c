#include "lanner/dataset/formats/formats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct Reading {
  Labels labels;
  Findings findings;
  int64_t images = 0;  ///< that exist and have objects
  int64_t objects = 0;
  int64_t masks = 0;

  /// Bare mask pictures name no classes, so they rank below any other format that has objects.
  auto completeness() const {
    return std::tuple(images > 0 && labels.format != "masks", images, objects, masks, !findings.has_errors());
  }

  std::string summary() const {
    return fmt::format("{} ({} on {}, {}{})", labels.format, count_of(objects, "object"), count_of(images, "image"),
                       count_of(masks, "mask"), findings.has_errors() ? ", with errors" : "");
  }
};

Reading read_as(const Format& format, const Source& source) {
  Reading reading;
  reading.findings.attempt([&] { reading.labels = format.read(source, reading.findings); });
  reading.labels.format = format.name;
  for (const ImageRecord& record : reading.labels.records) {
    reading.images += record.found && !record.labels.empty() ? 1 : 0;
    reading.objects += std::ssize(record.labels);
    reading.masks += std::ranges::count_if(record.labels, has_mask, &Label::mask);
  }
  return reading;
}

}  // namespace

std::vector<fs::path> Source::files_ending(std::string_view suffix) const {
  const auto matches = [&](const fs::path& path) { return has_suffix(path, suffix); };
  if (!file.empty()) return matches(file) ? std::vector{file} : std::vector<fs::path>{};
  std::vector<fs::path> files;
  std::ranges::copy_if(folders.files_under(root), std::back_inserter(files), matches);
  return files;
}

std::span<const Format> formats() {
  static constexpr std::array table{Format{"coco", read_coco}, Format{"labelme", read_labelme}, Format{"voc", read_voc},
                                    Format{"yolo", read_yolo}, Format{"masks", read_masks}};
  return table;
}

Labels read_labels(const Source& source, Findings& findings) {
  const std::string& wanted = source.options.format;
  std::vector<Reading> readings;
  for (const Format& format : formats()) {
    if (!wanted.empty() && wanted != format.name) continue;
    Reading reading = read_as(format, source);
    if (!reading.labels.records.empty() || reading.findings.has_errors()) readings.push_back(std::move(reading));
  }
  if (readings.empty()) {
    const fs::path& data = source.file.empty() ? source.root : source.file;
    fail(Failure::refused, "no-dataset",
         fmt::format("found no {}labels in {}", wanted.empty() ? "" : wanted + " ", data.string()),
         "Lanner reads COCO JSON (an object with images, annotations and categories), Pascal VOC XML, YOLO text files, "
         "LabelMe JSON, and images/ beside masks/. Name the folder that holds both images and labels, and unpack "
         "archives first",
         {.file = data});
  }

  Reading& best = *std::ranges::max_element(readings, {}, &Reading::completeness);
  findings = best.findings;
  for (const Reading& other : readings) {
    if (&other == &best) continue;
    findings.add({.code = "several-formats",
                  .severity = Severity::note,
                  .message = fmt::format("the labels are here in more than one format: took {} over {}", best.summary(),
                                         other.summary()),
                  .help = fmt::format("to take the other, add --format {}", other.labels.format)});
  }
  for (const auto& [folder, reason] : source.folders.unreadable()) {
    findings.add(problems::unreadable_folder, {.file = folder, .excerpt = reason});
  }
  return std::move(best.labels);
}

JsonKind guess_json_kind(const fs::path& file) {
  const std::string text = peek_file(file, 32 * kibibyte);
  const auto has = [&](std::string_view member) { return contains(text, '"' + std::string(member) + '"'); };
  if (trim(text).starts_with('[')) return JsonKind::list;
  if (has("shapes") && (has("imagePath") || has("points") || has("imageData") || has("flags")))
    return JsonKind::labelme;
  if ((has("images") && has("file_name")) || (has("category_id") && has("image_id")) ||
      (has("annotations") && has("categories"))) {
    return JsonKind::coco;
  }
  return JsonKind::unknown;
}

std::string list_of_files(const std::vector<fs::path>& files, const fs::path& root) {
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    if (names.size() < 4) names.push_back(file.lexically_relative(root));
  }
  return fmt::format("{}{}", fmt::join(names, ", "), files.size() > names.size() ? ", ..." : "");
}

void take_image(ImageRecord& record, const std::vector<fs::path>& images, std::string_view name, const fs::path& root,
                Findings& findings) {
  if (images.size() > 1)
    findings.add(problems::ambiguous_image, {.file = record.label_file, .excerpt = list_of_files(images, root)});
  const std::string_view image_split = images.empty() ? "" : split_of_file(images[0], root);
  record.found = !images.empty() && (image_split.empty() || record.split.empty() || image_split == record.split);
  record.image.path = record.found ? images[0] : fs::path(name);
  if (record.split.empty()) record.split = image_split;
}

void pair_with_image(ImageRecord& record, std::string_view written, ImageFinder& finder, const fs::path& root,
                     Findings& findings) {
  const fs::path label_file = record.label_file;
  const std::string stem = written_stem(label_file.stem().native());
  // Folders in a written path are the labeller's own, and say little about this copy of the dataset.
  const std::string_view name = written.substr(written.find_last_of("/\\") + 1);
  std::vector<fs::path> images = finder.find(stem, name, label_file, record.split);
  if (images.empty() && !written.empty()) {
    images = finder.find(written_stem(written), written, label_file, record.split);
  } else if (!written.empty() && fold(written_stem(written)) != fold(stem)) {
    findings.add(problems::stale_file_name, {.file = label_file, .excerpt = excerpt_of(written)});
  }
  take_image(record, images, name.empty() ? stem : name, root, findings);
}

void refuse_shared_images(const Labels& labels, Findings& findings) {
  std::unordered_map<std::string_view, std::string_view> owners;
  for (const ImageRecord& record : labels.records) {
    if (!record.found) continue;
    const std::string_view owner = owners.try_emplace(record.image.path.native(), record.label_file).first->second;
    if (owner == record.label_file) continue;
    findings.add(problems::ambiguous_image,
                 {.file = record.label_file,
                  .excerpt = fmt::format("{} is also claimed by {}", record.image.path.filename().string(), owner)});
  }
}

void add_unlabelled_images(Labels& labels, const ImageFinder& finder, const fs::path& root) {
  std::unordered_set<std::string> claimed;
  std::unordered_map<std::string, std::string_view> split_of_folder;
  std::set<std::string_view> labelled_splits;
  for (const ImageRecord& record : labels.records) {
    labelled_splits.insert(record.split);
    if (!record.found) continue;
    claimed.insert({record.image.path, record.replaced});
    // A folder that serves several splits lends its unlabelled images to none.
    const auto [entry, is_new] = split_of_folder.try_emplace(record.image.path.parent_path(), record.split);
    if (entry->second != record.split) entry->second = "";
  }
  if (claimed.empty()) return;
  for (const fs::path& image : finder.all()) {
    if (claimed.contains(image)) continue;
    const auto folder = split_of_folder.find(image.parent_path());
    const std::string_view named = split_of_file(image, root);
    if (folder != split_of_folder.end()) {
      labels.records.push_back({.split = folder->second, .image = {.path = image}});
    } else if (!named.empty() && !labelled_splits.contains(named) && !labelled_splits.contains("")) {
      labels.records.push_back({.split = named, .image = {.path = image}});
    }
  }
}

void report_reading(const Source& source, size_t done, size_t total) {
  constexpr size_t files_between_reports = 500;
  if (total < files_between_reports || (done % files_between_reports != 0 && done != total)) return;
  source.observer.progress({.task = "reading labels",
                            .fraction = static_cast<double>(done) / static_cast<double>(total),
                            .detail = fmt::format("{}/{}", done, total)});
}

}  // namespace lanner
