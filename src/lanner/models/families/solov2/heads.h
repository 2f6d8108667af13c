#pragma once

#include "lanner/models/families/solov2/targets.h"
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

/// What a cell predicts beyond its kernel: how fast its mask's logit falls off along x and y, and its height.
constexpr int64_t locality_values = 3;

/// What a kernel is applied to, and each cell's kernel: [N, C, H / 4, W / 4] and [N, cells, C].
struct MaskBasis {
  Tensor features;
  Tensor kernels;
};

/// Adds a paraboloid around each cell to its mask's logits. Without one, telling like objects apart is learned from
/// coordinates alone, which takes far more steps than a short run has. The paraboloid is five more channels on both
/// sides, so a mask stays one product. The kernels come with their locality_values last.
MaskBasis with_locality(const MaskBasis& basis, const Options& options, Size canvas);

/// In fp16 the terms of that product overflow, and cancel badly before that. These two keep the paraboloid apart.
/// Each kernel is followed by the height, the roots of the two steepnesses and the centre: [N, cells, kernel_size + 5].
Tensor centred_kernels(const Tensor& kernels, const Options& options, Size canvas);
/// The DynamicHead::logits of such kernels.
Tensor centred_logits(const Tensor& features, const Tensor& rows);

}  // namespace lanner::solov2
