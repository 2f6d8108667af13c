#pragma once

#include "lanner/geometry/oriented_box.h"
#include "lanner/ops/execution.h"
#include "lanner/ops/nms.h"

// Oriented boxes as tensors [..., 5], whose rows are those of an OrientedBox in any of its forms.
namespace lanner {

/// Row `row` of a dense host tensor.
OrientedBox oriented_box_at(const Tensor& boxes, int64_t row);

/// [..., 5] -> [..., 4]
Tensor upright_bounds(const Tensor& boxes);

/// Vectors [..., 2], turned clockwise by radians [..., 1].
Tensor turned_by(const Tensor& vectors, const Tensor& radians);
/// The angle of vectors [..., 2], from -pi to pi: [..., 1].
Tensor angle_of(const Tensor& vectors);

/// The exact IoU of each of a's boxes with each of b's. [N, A, 5] and [N, B, 5] -> [N, A, B]. It has no gradient.
Tensor oriented_ious(const Tensor& a, const Tensor& b, const Execution& execution);

/// Like `nms`, by that IoU. With fixed calls it is matrix products, whose cost grows with M x M, and which differ from
/// the search only down chains of more than 16 boxes that suppress each other.
Kept oriented_nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options,
                  const Execution& execution);

}  // namespace lanner
