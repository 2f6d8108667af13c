#pragma once

#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner::yolov6 {

enum class BoxLoss : uint8_t { siou, giou };

/// The sizes of a YOLOv6 of version 3.0. The defaults are N's.
struct Options {
  int64_t width = 16;  ///< of the stem; each stage doubles it
  BoxLoss box_loss = BoxLoss::siou;
};

}  // namespace lanner::yolov6
