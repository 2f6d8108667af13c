#pragma once

#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"
#include "lanner/models/rcnn/options.h"

namespace lanner::rcnn {

/// With a mask head among the options, it is a Mask R-CNN.
std::unique_ptr<Detector> make_faster_rcnn(const Options& options, const ModelDescription& description);

/// ResNet-18 under a narrow pyramid that starts at stride 8, for images of about 500 pixels.
Options lite_options();
Options lite_mask_options();

}  // namespace lanner::rcnn
