#pragma once

#include <array>
#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner::solov2 {

/// The sizes of a SOLOv2. The defaults are the paper's.
struct Options {
  int depth = 50;
  int64_t channels = 256;
  std::array<int, 5> grids{40, 36, 24, 16, 12};  ///< cells a side
  /// The first grid takes objects up to this size, the second from half to double it, and each next one double again.
  float first_size = 96;
  int64_t tower_width = 512;
  int tower_depth = 4;
  int64_t mask_width = 128;
  int64_t kernel_size = 256;
  bool locality = false;  ///< see with_locality
};

}  // namespace lanner::solov2
