#pragma once

#include <vector>

#include "lanner/dataset/dataset.h"

namespace lanner {

/// COCO's 80 classes, with their ids. `with_gaps` adds one for each unused id, which makes 90.
std::vector<Class> coco_classes(bool with_gaps);

}  // namespace lanner
