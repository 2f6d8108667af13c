#pragma once

#include <variant>

#include "lanner/models/families/condinst/targets.h"
#include "lanner/models/layers/dynamic_masks.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/roi_align.h"

namespace lanner::condinst {

/// FCOS: a class, a box and a centre-ness at every cell of the pyramid and of two coarser levels.
class BoxHead {
 public:
  struct Outputs {
    Tensor logits;                 ///< [N, cells, classes]
    Tensor distances;              ///< [N, cells, 4], in strides
    Tensor centreness;             ///< logits [N, cells]
    std::vector<Tensor> features;  ///< the box tower's, on each level
  };

  BoxHead(Parameters& store, const Options& options, int64_t classes);

  Outputs operator()(const Pyramid& pyramid, const Execution& execution) const;

 private:
  Layer level_6_;
  Layer level_7_;
  std::vector<NormedConv> class_tower_;
  std::vector<NormedConv> box_tower_;
  Layer logits_;
  Layer distances_;
  Layer centreness_;
  std::vector<const Parameter*> scales_;
};

std::vector<LossTerm> box_losses(const BoxHead::Outputs& outputs, std::span<const CondInstTargets* const> targets);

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
