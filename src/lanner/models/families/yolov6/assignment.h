#pragma once

#include <span>

#include "lanner/models/detector.h"

namespace lanner::yolov6 {

/// What each cell must predict.
struct Assignment {
  Tensor labels;     ///< int64 [N, cells]: a class index, or background_label
  Tensor boxes;      ///< [N, cells, 4]; only those of positive cells mean anything
  Tensor qualities;  ///< [N, cells]: the score to aim for; 0 in the background
};

/// Task-aligned assignment, on the predictions' device. It takes a few objects at a time, so that its memory does not
/// grow with objects x cells. scores: [N, cells, classes]; boxes: [N, cells, 4]; cells: a cell_table.
Assignment assign_aligned(const Tensor& scores, const Tensor& boxes, const Tensor& cells,
                          std::span<const Scene* const> scenes);

}  // namespace lanner::yolov6
