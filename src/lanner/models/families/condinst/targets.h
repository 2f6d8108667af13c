#pragma once

#include <array>
#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"
#include "lanner/models/layers/dense.h"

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

/// A cell that must predict an object.
struct Positive {
  int64_t cell = 0;
  size_t level = 0;
  size_t object = 0;
  std::array<float, 4> distances{};  ///< to the left, top, right and bottom side, in strides
  float centreness = 0;
};

/// Its counts are the positives, the sum of their centre-ness, and the instances.
struct CondInstTargets : Targets {
  Scene scene;
  std::vector<int64_t> labels;
  std::vector<Positive> positives;
  std::vector<Positive> instances;  ///< those that also draw a mask
};

/// Each object visits only the cells around its middle. Where two want a cell, the smaller box has it.
std::unique_ptr<CondInstTargets> assign_cells(const Options& options, const Scene& scene);

}  // namespace lanner::condinst
