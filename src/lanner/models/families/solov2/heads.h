#pragma once

#include "lanner/models/families/solov2/solov2.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/roi_align.h"

namespace lanner::solov2 {

/// For each cell of each grid, the class of the object whose middle is there, and the kernel that draws its mask.
class InstanceHead {
 public:
  /// Each grid's [N, classes, S, S], and all the cells' kernels: [N, cells, kernel_size], with any
  /// locality_values after each.
  struct Outputs {
    std::vector<Tensor> logits;
    Tensor kernels;
  };

  InstanceHead(Parameters& store, const Options& options, int64_t classes);

  Outputs operator()(const Pyramid& pyramid, Kernels kernels) const;

 private:
  Options options_;
  std::vector<NormedConv> class_tower_;
  std::vector<NormedConv> kernel_tower_;
  Layer logits_;
  Layer kernels_;
};

/// The features that the kernels are applied to: [N, kernel_size, H / 4, W / 4].
class MaskFeatures {
 public:
  MaskFeatures(Parameters& store, const Options& options);

  Tensor operator()(const Pyramid& pyramid, Kernels kernels) const;

 private:
  std::vector<std::vector<NormedConv>> levels_;
  NormedConv output_;
};

}  // namespace lanner::solov2
