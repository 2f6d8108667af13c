#pragma once

#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"
#include "lanner/models/families/rcnn/options.h"

namespace lanner::rcnn {

/// With a mask head among the options, it is a Mask R-CNN.
std::unique_ptr<Detector> make_faster_rcnn(const Options& options, const ModelDescription& description);

}  // namespace lanner::rcnn
