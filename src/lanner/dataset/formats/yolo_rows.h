#pragma once

#include "lanner/dataset/labels.h"

namespace lanner {

struct YoloRow {
  int64_t class_id = 0;
  Label label;        ///< a box or a polygon, in shares of the image's sides
  std::string fault;  ///< why the row cannot be read; empty where it can
};

/// One line of a label file. With `keypoints`, what follows the box is passed over.
YoloRow parse_yolo_row(std::string_view line, bool keypoints);

}  // namespace lanner
