#pragma once

#include <memory>
#include <span>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"

namespace lanner::yolov6 {

enum class BoxLoss : uint8_t { siou, giou };

/// The sizes of a YOLOv6 of version 3.0. The defaults are N's.
struct Options {
  int64_t width = 16;  ///< of the stem; each stage doubles it
  BoxLoss box_loss = BoxLoss::siou;
};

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

/// The summed varifocal loss. logits: [N, cells, classes]. `ignored`, bool [N, cells], leaves background cells out.
Tensor varifocal_loss(const Tensor& logits, const Assignment& assignment, const Tensor& ignored);

/// The sum of quality x (1 - SIoU or GIoU). boxes: [N, cells, 4]; cells: a cell_table.
Tensor box_loss(const Tensor& boxes, const Assignment& assignment, const Tensor& cells, BoxLoss kind);

}  // namespace lanner::yolov6
