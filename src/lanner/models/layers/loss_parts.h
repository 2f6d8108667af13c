#pragma once

#include <vector>

#include "lanner/geometry/box.h"
#include "lanner/models/detector.h"
#include "lanner/runtime/tensor.h"

// What several families' losses are made of.
namespace lanner {

/// [boxes, 4]
Tensor upload_boxes(const std::vector<Box>& boxes, Device device);

/// Every image's objects, padded with empty boxes to a multiple of `multiple`: boxes [N, G, 4] and int64 classes [N,
/// G].
std::pair<Tensor, Tensor> padded_objects(std::span<const Scene* const> scenes, int64_t multiple, Device device);

/// The binary cross-entropy of each logit.
Tensor cross_entropy(const Tensor& logits, const Tensor& wanted);

/// 1 less the cosine along the last axis, which it keeps, or 0 where `wanted` is zero. Its gradient takes two passes,
/// where autograd's would take six.
Tensor cosine_gaps(const Tensor& guesses, const Tensor& wanted);

/// Each row's IoU, and 1 - GIoU. Both are [rows, 4], and the second's boxes have area.
std::pair<Tensor, Tensor> overlaps_of(const Tensor& found, const Tensor& wanted);

}  // namespace lanner
