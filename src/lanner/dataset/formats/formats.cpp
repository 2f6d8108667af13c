#include "lanner/dataset/formats/formats.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace lanner
