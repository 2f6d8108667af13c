#pragma once

#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner::quick {

constexpr int usual_width = 64;

/// The family's one head, on a frozen DINOv2, or with `is_live` on a MobileNet. A live model of boxes without a
/// refiner is a OneStage.
std::unique_ptr<Detector> build_detector(const ModelDescription& description, Task task, bool is_live);

}  // namespace lanner::quick
