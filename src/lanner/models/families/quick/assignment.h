#pragma once

#include "lanner/models/families/quick/targets.h"

namespace lanner::quick {

/// A batch's assignment, as the losses take it. Rows with no weight hold a box that is safe. Boxes have angles
/// where the predictions do.
struct BatchAssignment {
  Tensor scores;           ///< [N, cells, classes]
  Tensor counted;          ///< [N, cells, 1]: 0 where a cell is ignored
  Tensor positive_cells;   ///< int64 [P], numbered across the images
  Tensor positive_boxes;   ///< [P, 4]: what those should predict
  Tensor qualities;        ///< [P]
  Tensor image_qualities;  ///< [N]: their sums
  Tensor trial_boxes;      ///< [N, refined_boxes, 4]
  Tensor trial_wanted;     ///< [N x refined_boxes, 4]
  Tensor move_weights;     ///< [N x refined_boxes]
  Tensor judgement_weights;
  /// These two only where objects cross.
  Tensor positive_sketches;  ///< [P, sketch_cells]
  Tensor mask_cells;         ///< int64 [N x masked_boxes]: the best positive of each object whose mask is learned
};

/// Through assign_cells and draw_for_refiner, after one copy from the device. boxes: [N, cells, 4].
BatchAssignment assign_on_host(const Tensor& boxes, const Tensor& logits, std::span<const QuickTargets* const> targets);

/// The same with fixed shapes and no wait, in which every cell is among the P. It knows no sketches.
BatchAssignment assign_on_device(const Tensor& boxes, const Tensor& logits,
                                 std::span<const QuickTargets* const> targets);

}  // namespace lanner::quick
