#pragma once

#include <set>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/dataset/findings.h"

namespace lanner {

/// What the writers share: the folder being filled, and the record of what was lost.
class Output {
 public:
  Output(const Dataset& source, fs::path target, const Observer& observer);

  /// Puts an image into a subfolder under a stem that no other image there has, and returns where. Only the last name
  /// of its path is used. An image with an EXIF orientation is written as its labels see it, so that every reader
  /// agrees.
  fs::path copy_image(const LabelledImage& image, const fs::path& subfolder);

  /// Writes a small file below the folder.
  void write(const fs::path& file, std::string_view bytes) const;

  const Dataset& dataset;
  const fs::path folder;
  Findings findings;

 private:
  const Observer& observer_;
  std::set<std::string> taken_stems_;
  int64_t copied_ = 0;
  int64_t total_ = 0;
};

void write_coco(Output& output);
void write_yolo(Output& output);
void write_voc(Output& output);

}  // namespace lanner
