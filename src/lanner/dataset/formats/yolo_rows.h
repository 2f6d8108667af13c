#pragma once

#include "lanner/dataset/formats/reader.h"

namespace lanner {

struct YoloSettings;

struct YoloRow {
  int64_t class_id = 0;
  Label label;        ///< a box, or all the row's values as one polygon, in shares of the image's sides
  std::string fault;  ///< why the row cannot be read; empty where it can
};

/// One line of a label file.
YoloRow parse_yolo_row(std::string_view line);
bool starts_with_yolo_row(std::string_view text);

/// Decides what the rows of more than five values are, from the settings or else from all such rows together: outlines,
/// oriented boxes, a box with keypoints or with its outline, or boxes that run together. `class_entry` gives a record's
/// class of an id.
void interpret_long_rows(Reader& reader, const YoloSettings& settings,
                         const std::function<int(const ImageRecord&, int64_t)>& class_entry);

}  // namespace lanner
