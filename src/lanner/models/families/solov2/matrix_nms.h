#pragma once

#include "lanner/runtime/tensor.h"

namespace lanner::solov2 {

/// What suppression needs to know of n candidates' masks, in cells of the mask features.
struct MaskSummary {
  Tensor intersections;  ///< [n, n], with the areas on the diagonal
  Tensor confidence;     ///< [n]: the mean probability inside the mask
  Tensor boxes;          ///< [n, 4]
};

/// features: [h, w, C]; kernels: [n, C]. `in_bands`, it draws some rows at a time, and never holds a whole mask.
MaskSummary summarise_masks(const Tensor& features, const Tensor& kernels, bool in_bands = true);

/// Each score, lowered by its overlap with better masks of its class. The order does not matter, and a mask with a
/// score of 0 lowers no other. scores, class_indices: [n].
Tensor matrix_nms(const Tensor& intersections, const Tensor& scores, const Tensor& class_indices);

}  // namespace lanner::solov2
