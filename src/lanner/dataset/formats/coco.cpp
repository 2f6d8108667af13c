#include <algorithm>

#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct CocoFile {
  fs::path path;
  std::string_view split;
};

/// A file that is named like COCO labels is read even if it does not look like them, so that damage is reported.
bool is_named_like_coco(const fs::path& file) {
  const std::string stem = fold(file.stem().native());
  return has_word(stem, {"annotations", "instances", "coco"}) ||
         (stem.size() <= 10 && !split_in_name(stem).empty() && stem.find_first_of("_- ") == std::string::npos);
}

std::vector<CocoFile> find_files(const Source& source, Findings& findings) {
  std::vector<CocoFile> files;
  for (const fs::path& file : source.files_ending(".json")) {
    const JsonKind kind = guess_json_kind(file);
    if (kind != JsonKind::coco && (kind != JsonKind::unknown || (source.file.empty() && !is_named_like_coco(file))))
      continue;
    const std::string_view named = split_in_name(file.stem().native());
    files.push_back({file, named.empty() ? split_of_file(file, source.root) : named});
  }
  const auto leave_out = [&](const char* reason, const auto& is_extra) {
    if (std::ranges::all_of(files, is_extra)) return;
    std::erase_if(files, [&](const CocoFile& file) {
      if (is_extra(file)) findings.add(problems::unused_file, {.file = file.path, .excerpt = reason});
      return is_extra(file);
    });
  };
  leave_out("it is for another task", [](const CocoFile& file) {
    return has_word(file.path.stem().native(), {"captions", "keypoints", "panoptic", "stuff", "info"});
  });
  // An unsplit file beside train and val is their source; beside val alone, it is the training split.
  if (std::ranges::count(files, "train", &CocoFile::split) > 0) {
    leave_out("it names no split, and others do", [](const CocoFile& file) { return file.split.empty(); });
  }
  std::ranges::stable_sort(files, {}, [](const CocoFile& file) {
    return file.split == "val" ? 1 : file.split == "test" ? 2 : 0;
  });
  return files;
}

void find_images(std::span<ImageRecord> records, const CocoFile& file, const Source& source, ImageFinder& finder,
                 Findings& findings) {
  const fs::path folder = source.options.images.empty() ? file.path.parent_path() : source.image_root;
  std::vector<ImageRecord*> in_other_splits;
  bool own_split_has_images = false;
  for (ImageRecord& record : records) {
    const std::string written = record.image.path;
    auto image = source.folders.resolve(folder, written);
    if (!image) {
      const std::vector<fs::path> images = finder.find(written_stem(written), written, file.path, file.split);
      if (images.size() > 1) {
        findings.add(problems::ambiguous_image,
                     {.file = file.path, .record = written, .excerpt = list_of_files(images, source.root)});
      }
      if (!images.empty()) image = images[0];
    }
    if (!image && !source.file.empty()) {
      for (const fs::path& base : {folder.parent_path(), folder.parent_path() / "images"}) {
        if (!image) image = source.folders.resolve(base, written);
      }
    }
    record.found = image.has_value();
    if (!image) continue;
    record.image.path = std::move(*image);
    const std::string_view split = split_of_file(record.image.path, source.image_root);
    own_split_has_images |= split == file.split;
    if (!split.empty() && split != file.split && split != split_in_path(written)) in_other_splits.push_back(&record);
  }
  // Where val/ lacks 7.jpg, train/7.jpg is a namesake and no substitute.
  if (!own_split_has_images || file.split.empty()) return;
  for (ImageRecord* record : in_other_splits) {
    record->found = false;
    record->image.path = record->image.path.filename();
  }
}

}  // namespace

Labels read_coco(const Source& source, Findings& findings) {
  Labels labels{.box_format = "xywh", .record_list = "annotations"};
  ImageFinder finder(source.folders, source.image_root);
  for (const CocoFile& file : find_files(source, findings)) {
    const size_t first = labels.records.size();
    findings.attempt([&] {
      if (!read_coco_file(file.path, labels, findings)) {
        if (!file.split.empty())
          findings.add(problems::unused_file, {.file = file.path, .excerpt = "it has no images or annotations"});
      } else if (labels.records.size() == first) {
        findings.add(problems::bad_record,
                     {.file = file.path, .record = "images", .excerpt = "the file lists no images"});
      }
    });
    const std::span records = std::span(labels.records).subspan(first);
    for (ImageRecord& record : records) record.split = file.split.empty() ? "train" : file.split;
    if (file.split == "test" &&
        std::ranges::all_of(records, [](const ImageRecord& record) { return record.labels.empty(); })) {
      for (ImageRecord& record : records) record.label_file.clear();
    }
    if (!source.options.labels_only) find_images(records, file, source, finder, findings);
  }
  return labels;
}

}  // namespace lanner
