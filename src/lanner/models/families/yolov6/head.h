#pragma once

#include "lanner/models/families/yolov6/blocks.h"

namespace lanner::yolov6 {

/// A class branch and a box branch on each level. Levels share no weights.
class Head {
 public:
  struct Outputs {
    Tensor logits;     ///< [N, cells, classes]
    Tensor distances;  ///< [N, cells, 4]: to the left, top, right and bottom side, in strides
  };

  Head(Parameters& store, int64_t width, int64_t classes);

  Outputs operator()(const std::vector<Tensor>& maps, Pass pass, Recompute recompute) const;

 private:
  struct Branch {
    BatchNormConv hidden;
    Layer output;
  };

  struct Level {
    BatchNormConv stem;
    Branch classes;
    Branch box;
  };

  std::vector<Level> levels_;
};

}  // namespace lanner::yolov6
