#pragma once

#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner::condinst {

constexpr int level_count = 5;  ///< of strides 8 to 128

/// The sizes of a CondInst. The defaults are the paper's.
struct Options {
  int depth = 50;
  int64_t channels = 256;
  int tower_depth = 4;
  int64_t mask_width = 128;
  int mask_depth = 4;
  Norm mask_norm = Norm::batch;
  int64_t instances = 250;  ///< the positives of an image that train the mask head, at most
};

}  // namespace lanner::condinst
