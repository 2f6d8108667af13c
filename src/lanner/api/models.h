#pragma once

#include <vector>

#include "lanner/models/catalog.h"

namespace lanner {

struct ModelReport {
  const ModelEntry* entry = nullptr;
  int64_t parameters = 0;           ///< with COCO's 80 classes
  bool weights_are_cached = false;  ///< the ImageNet backbone, or COCO weights
};

std::vector<ModelReport> list_models();

}  // namespace lanner
