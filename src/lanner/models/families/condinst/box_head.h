#pragma once

#include "lanner/models/families/condinst/targets.h"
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

}  // namespace lanner::condinst
