#pragma once

#include "lanner/models/families/yolov6/assignment.h"
#include "lanner/models/families/yolov6/yolov6.h"

namespace lanner::yolov6 {

/// The summed varifocal loss. logits: [N, cells, classes]. `ignored`, bool [N, cells], leaves background cells out.
Tensor varifocal_loss(const Tensor& logits, const Assignment& assignment, const Tensor& ignored);

/// The sum of quality x (1 - SIoU or GIoU). boxes: [N, cells, 4]; cells: a cell_table.
Tensor box_loss(const Tensor& boxes, const Assignment& assignment, const Tensor& cells, BoxLoss kind);

}  // namespace lanner::yolov6
