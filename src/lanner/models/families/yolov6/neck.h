#pragma once

#include "lanner/models/families/yolov6/blocks.h"

namespace lanner::yolov6 {

/// Two steps down the pyramid, each of which joins three levels, and two steps back up.
class Neck {
 public:
  Neck(Parameters& store, int64_t width);

  /// From the backbone's four stages to maps at strides 8, 16 and 32, with 2, 4 and 8 times the width in channels.
  std::vector<Tensor> operator()(const std::vector<Tensor>& stages, Pass pass, Recompute recompute) const;

 private:
  /// Bi-directional concatenation of a level with the coarser and the finer one.
  struct Fusion {
    Layer upsampler;
    BatchNormConv of_same;
    BatchNormConv of_finer;
    BatchNormConv halving;
    BatchNormConv joining;

    /// levels: the coarser, the same and the finer.
    Tensor operator()(const std::vector<Tensor>& levels, Pass pass) const;
  };

  struct Descent {
    BatchNormConv reducer;
    Fusion fusion;
    Stack stack;
  };

  struct Ascent {
    BatchNormConv halving;
    Stack stack;
  };

  std::vector<Descent> descents_;
  std::vector<Ascent> ascents_;
};

}  // namespace lanner::yolov6
