#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// A file that is named like COCO labels is read even if it does not look like them, so that damage is reported.
bool is_named_like_coco(const fs::path& file) {
  const std::string stem = fold(file.stem().native());
  return has_word(stem, {"annotations", "instances", "coco", "panoptic"}) ||
         (stem.size() <= 10 && !split_in_name(stem).empty() && stem.find_first_of("_- ") == std::string::npos);
}

bool is_of_keypoints(const fs::path& file) { return has_word(file.stem().native(), {"keypoints"}); }

std::vector<fs::path> find_coco_files(Reader& reader) {
  Source& source = reader.source;
  std::vector<fs::path> files = source.files_ending(".json");
  std::erase_if(files, [&](const fs::path& file) {
    const FileKind& kind = source.kind_of(file);
    return kind.title.empty() ? source.file.empty() && !is_named_like_coco(file) : kind.format != "coco";
  });
  const bool wants_points = source.options.task == Task::keypoints && std::ranges::any_of(files, is_of_keypoints);
  const auto is_for_another_task = [&](const fs::path& file) {
    return wants_points
               ? !is_of_keypoints(file)
               : is_of_keypoints(file) || has_word(file.stem().native(), {"captions", "panoptic", "stuff", "info"});
  };
  // Beside panoptic labels, a file of captions is not all that there is.
  if (std::ranges::all_of(files, is_for_another_task) && source.files_of("panoptic").empty()) return files;
  std::erase_if(files, [&](const fs::path& file) {
    if (is_for_another_task(file))
      reader.leave_out(file, is_of_keypoints(file) ? "it is for --task keypoints" : "it is for another task");
    return is_for_another_task(file);
  });
  return files;
}

}  // namespace

void read_coco(Reader& reader) {
  read_listings(reader, find_coco_files(reader), [&](const fs::path& file) {
    const size_t first = reader.labels.records.size();
    if (!read_coco_file(file, reader)) {
      reader.leave_out(file, "it has no images or annotations");
    } else if (reader.labels.records.size() == first) {
      reader.refuse(file, "images", "the file lists no images");
    }
  });
}

}  // namespace lanner
