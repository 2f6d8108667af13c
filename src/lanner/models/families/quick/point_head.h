#pragma once

#include "lanner/models/families/quick/targets.h"

namespace lanner::quick {

/// Finds the keypoints of the object in a box. Each cell of a window around the box says, for each point, how likely
/// that is to lie in it, where exactly, and whether it is there at all. Classes with the same points share all of it.
class PointHead {
 public:
  PointHead(Parameters& store, int64_t width, const std::vector<Class>& classes);

  /// boxes: finite [N, R, 4]; class_indices: int64 [N x R] -> [N x R, P, 3], as Detections has them.
  Tensor points(const Maps& maps, const Tensor& boxes, const Tensor& class_indices, Kernels kernels) const;
  /// Each image's mean over its posed boxes, [N]; 0 for one that has none.
  Tensor losses(const Maps& maps, std::span<const QuickTargets* const> targets, Kernels kernels) const;

 private:
  /// Each is float [N x R, P, cells]. Places are in cells, from the window's corner.
  struct Votes {
    Tensor logits, x, y, presence;
  };

  Votes votes(const Maps& maps, const Tensor& windows, const Tensor& class_indices, Kernels kernels) const;

  int64_t most_points_;
  std::vector<int64_t> slots_;  ///< [classes, P]: each point's rows of `output_`
  std::vector<float> in_use_;   ///< [classes, P]
  Layer from_coarse_, from_middle_, down_, whole_, context_;
  const Parameter* places_;
  std::vector<Layer> tower_;
  Layer output_;
};

}  // namespace lanner::quick
