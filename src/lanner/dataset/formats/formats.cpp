#include "lanner/dataset/formats/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "lanner/base/units.h"
#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/reader.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct Reading {
  Reader reader;
  std::unordered_set<std::string> images;  ///< that exist and have objects
  int64_t objects = 0;
  int64_t masks = 0;
  int64_t finer_shapes = 0;
  bool is_divided = false;

  Reading(const Format& format, Source& source)
      : reader{source, &format.notation, {.format = std::string(format.name)}} {
    reader.findings.attempt([&] { format.read(reader); });
    for (int position = 0; ImageRecord& record : reader.labels.records) {
      record.position = position++;
      reader.used_files.insert(record.label_file);
      if (record.found && !record.labels.empty()) images.insert(record.image.path);
      objects += std::ssize(record.labels);
      masks += std::ranges::count_if(record.labels, has_mask, &Label::mask);
      finer_shapes += std::ranges::count_if(record.labels, [](const Label& label) {
        return label.has_points() || (label.has_corners() && !is_upright(label.finer->corners));
      });
    }
    if (!reader.labels.records.empty()) reader.findings.attempt([&] { apply_split_lists(reader); });
    is_divided = std::ranges::any_of(reader.labels.records, [](const ImageRecord& record) {
      return record.split == "val" || record.split == "test";
    });
  }

  auto completeness() const {
    return std::tuple(images.size(), objects, masks + finer_shapes, !reader.findings.has_errors(), is_divided);
  }

  std::string summary() const {
    return fmt::format("{} ({} on {}, {}{})", reader.labels.format, count_of(objects, "object"),
                       count_of(std::ssize(images), "image"), count_of(masks, "mask"),
                       reader.findings.has_errors() ? ", with errors" : "");
  }
};

void report_other_format(Reading& best, const Reading& other) {
  const auto only_there =
      std::ranges::count_if(other.images, [&](const std::string& image) { return !best.images.contains(image); });
  best.reader.findings.add(
      {.code = "several-formats",
       .severity = only_there > 0 ? Severity::warning : Severity::note,
       .message =
           fmt::format("the labels are here in more than one format: took {} over {}{}", best.summary(),
                       other.summary(), only_there > 0 ? ", which alone labels " + count_of(only_there, "image") : ""),
       .help = fmt::format("to take the other, add --format {}{}", other.reader.labels.format,
                           only_there > 0 ? "; for both, give each a folder of its own, and name both as DATA" : "")});
  best.reader.used_files.insert(other.reader.used_files.begin(), other.reader.used_files.end());
}

/// The files that may hold labels and are not `used`, each with what it seems to be. Those of a known kind come first.
std::vector<Place> unused_files(Source& source, const std::vector<fs::path>& files,
                                const std::unordered_set<std::string>& used) {
  std::vector<Place> places;
  for (const fs::path& file : files) {
    if (used.contains(file)) continue;
    if (is_image_name(file) && role_of(file, source.root) == PictureRole::mask) {
      places.push_back({.file = file, .excerpt = "a mask picture, by its folder's name"});
    } else if (may_hold_labels(file)) {
      const auto& [format, title, advice] = source.kind_of(file);
      places.push_back(
          {.file = file,
           .excerpt = advice.empty() ? std::string(title) : fmt::format("{}, which is not read: {}", title, advice)});
    }
  }
  std::ranges::stable_partition(places, [](const Place& place) { return !place.excerpt.empty(); });
  return places;
}

void report_what_is_left(Reader& reader) {
  Source& source = reader.source;
  for (const ImageRecord& record : reader.labels.records)
    reader.used_files.insert({record.image.path, record.replaced});
  // A data.yaml stands for its folder, and another file for itself.
  const auto files = reader.labels.format == "yolo" ? source.folders.files_under(source.root) : source.files();
  for (Place& place : unused_files(source, files, reader.used_files)) {
    const bool holds_labels = !source.kind_of(place.file).format.empty() ||
                              (!is_image_name(place.file) && source.finder().is_named_after_picture(place.file));
    reader.findings.add(holds_labels ? problems::unused_labels : problems::unused_file, std::move(place));
  }
  for (const fs::path& folder : source.backups) {
    const auto lies_there = [&](const ImageRecord& record) { return is_inside(record.image.path, folder); };
    if (std::ranges::none_of(reader.labels.records, lies_there))
      reader.findings.add(problems::folder_passed_over, {.file = folder});
  }
  for (const fs::path& folder : source.folders.drafts())
    reader.findings.add(problems::drafts_passed_over, {.file = folder});
  for (const auto& [folder, reason] : source.folders.unreadable())
    reader.findings.add(problems::unreadable_folder, {.file = folder, .excerpt = reason});
}

[[noreturn]] void refuse_source(Source& source) {
  const std::string& wanted = source.options.format;
  const fs::path& data = source.file.empty() ? source.root : source.file;
  Diagnostic diagnostic{
      .code = "no-dataset",
      .message = fmt::format("found no {}labels in {}", wanted.empty() ? "" : wanted + " ", data.string()),
      .help =
          "name the folder that holds both images and labels; COCO JSON, Pascal VOC and YOLO are the exports "
          "that most tools offer, and `lanner check --help` lists every --format",
      .examples = unused_files(source, source.files(), {})};
  diagnostic.examples.resize(std::min(diagnostic.examples.size(), most_examples));
  if (diagnostic.examples.empty()) diagnostic.examples.push_back({.file = data});
  if (const FileKind& kind = source.kind_of(diagnostic.examples[0].file); !kind.advice.empty()) {
    diagnostic.message += fmt::format(" that Lanner reads, but {}", kind.title);
    diagnostic.help = kind.advice;
  }
  throw Error(Failure::refused, {diagnostic});
}

}  // namespace

std::span<const Format> formats() {
  static constexpr std::array table{
      Format{"coco", read_coco, {.box_format = "xywh", .record_list = "annotations"}},
      Format{"labelme", read_labelme, {.record_list = "shapes"}},
      Format{"voc", read_voc},
      Format{"yolo", read_yolo, {.box_format = "cxcywh", .normalised = true}},
      Format{"cvat", read_cvat},
      Format{"label-studio",
             read_label_studio,
             {.normalised = true, .record_list = "result", .list_for_each_image = true}},
      Format{"via", read_via, {.record_list = "regions", .list_for_each_image = true}},
      Format{"createml",
             read_createml,
             {.box_format = "cxcywh", .record_list = "annotations", .list_for_each_image = true}},
      Format{"vott", read_vott, {.record_list = "regions", .list_for_each_image = true}},
      Format{"csv", read_box_tables},
      Format{"open-images", read_open_images, {.normalised = true}},
      Format{"kitti", read_kitti},
      Format{"dota", read_dota},
      Format{"mot", read_mot, {.box_format = "xywh"}},
      Format{"cityscapes", read_cityscapes, {.record_list = "objects"}, true},
      Format{"panoptic", read_panoptic, {.record_list = "segments_info", .list_for_each_image = true}, true},
      Format{"masks", read_masks, {.record_list = "objects"}, true}};
  return table;
}

Labels read_labels(Source& source, Findings& findings) {
  std::list<Reading> readings;
  for (const Format& format : formats()) {
    // Labels that are damaged must not give way to bare masks. YOLO's errors may come from any text file.
    const auto is_there = [](const Reading& reading) {
      return !reading.images.empty() ||
             (reading.reader.findings.has_errors() && reading.reader.labels.format != "yolo");
    };
    if (source.options.format.empty() ? format.is_last_resort && std::ranges::any_of(readings, is_there)
                                      : source.options.format != format.name)
      continue;
    const Reader& reader = readings.emplace_back(format, source).reader;
    if (reader.labels.records.empty() && !reader.findings.has_errors()) readings.pop_back();
  }
  if (readings.empty()) refuse_source(source);

  Reading& best = *std::ranges::max_element(readings, {}, &Reading::completeness);
  for (const Reading& other : readings) {
    if (&other != &best && other.objects > 0) report_other_format(best, other);
  }
  Reader& reader = best.reader;
  for (ImageRecord& record : reader.labels.records) {
    if (record.notation == nullptr) record.notation = reader.notation;
  }
  if (best.objects > 0 || !reader.findings.has_errors()) report_what_is_left(reader);
  findings.add(reader.findings);
  return std::move(reader.labels);
}

}  // namespace lanner
