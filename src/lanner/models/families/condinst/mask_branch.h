#pragma once

#include <variant>

#include "lanner/models/families/condinst/condinst.h"
#include "lanner/models/layers/batch_norm.h"
#include "lanner/models/layers/dynamic_masks.h"
#include "lanner/ops/roi_align.h"

namespace lanner::condinst {

/// The weights and biases of an instance's three layers: 10 to 8 channels, 8 to 8, and 8 to 1.
constexpr int64_t controller_values = 80 + 64 + 8 + 8 + 8 + 1;

/// An instance's row is its controller's values, then its cell's row of the cell_table.
DynamicHead three_layer_head();

/// What the instances' layers read at stride 8: each cell's x and y, then eight features.
class MaskBranch {
 public:
  MaskBranch(Parameters& store, const Options& options);

  Tensor operator()(const Pyramid& pyramid, Pass pass) const;

 private:
  using Unit = std::variant<NormedConv, BatchNormConv>;

  std::vector<Unit> refiners_;
  std::vector<Unit> tower_;
  Layer output_;
};

}  // namespace lanner::condinst
