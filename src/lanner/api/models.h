#pragma once

#include "lanner/models/catalog.h"

namespace lanner {

struct ModelReport {
  const ModelSpec* spec = nullptr;
  int64_t parameters = 0;           ///< with COCO's 80 classes
  bool weights_are_cached = false;  ///< any of its published ones
};

/// In the order of all_specs().
std::vector<ModelReport> list_models();

}  // namespace lanner
