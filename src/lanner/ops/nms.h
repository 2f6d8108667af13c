#pragma once

#include "lanner/runtime/tensor.h"

namespace lanner {

struct NmsOptions {
  double iou = 0.5;      ///< a box goes if it overlaps a better one of its group by more than this
  double min_score = 0;  ///< exclusive; may be minus infinity
  double min_side = 0;   ///< inclusive
  int64_t limit = 100;
};

struct Kept {
  Tensor indices;  ///< int64 [N, limit], best first; 0 in the rows that are not valid
  Tensor valid;    ///< bool [N, limit]
};

/// Greedy non-maximum suppression, image by image. Boxes or scores that hold NaN are dropped.
/// boxes: [N, M, 4]; scores: [N, M]; groups: int64 [N, M]; M > 0.
/// The search runs on the host, with one copy from the device for the whole batch.
Kept nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options);

/// values: [N, M] or [N, M, D] -> the kept rows, and zeros in the rest.
Tensor select(const Tensor& values, const Kept& kept);

/// values: [N, M] or [N, M, D]; indices: [N, K] -> [N, K] or [N, K, D].
Tensor gather_rows(const Tensor& values, const Tensor& indices);

}  // namespace lanner
