#pragma once

#include "lanner/api/released.h"

namespace lanner {

struct ModelReport {
  const ModelEntry* entry = nullptr;  ///< the released form of `find_spec(entry->name)`
  int64_t parameters = 0;             ///< with COCO's 80 classes
  bool weights_are_cached = false;    ///< any of its published ones
};

/// In the order of all_specs().
std::vector<ModelReport> list_models();

}  // namespace lanner
