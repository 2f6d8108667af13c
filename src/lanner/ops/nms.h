#pragma once

#include "lanner/runtime/tensor.h"

namespace lanner {

/// In fp16, an area in pixels overflows from 256 a side. Code that is exported first multiplies lengths by this, so
/// that both the largest canvas twice over and a fraction of a pixel fit. As a power of two, it changes no result in
/// fp32.
constexpr double length_scale = 1.0 / 64;
/// The least divisor that is not 0 in fp16.
constexpr double least_divisor = 0x1p-24;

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

/// The same search with fixed shapes and no wait for the device, among boxes that come best first. Each round settles
/// one more link of every chain of boxes that suppress each other, so it differs from `nms` only down chains of more
/// than `nms_rounds` boxes. boxes: [N, M, 4]; usable: bool [N, M]. Gives bool [N, M].
Tensor survivors_of(const Tensor& boxes, const Tensor& usable, double iou);
constexpr int nms_rounds = 32;

/// The areas that each of a's boxes shares with each of b's. [N, A, 4] and [N, B, 4] -> [N, A, B].
Tensor shared_areas(const Tensor& a, const Tensor& b);
/// [N, A, 4] -> [N, A]
Tensor areas_of(const Tensor& boxes);
/// As shared_areas; 0 between empty boxes.
Tensor ious_of(const Tensor& a, const Tensor& b);

/// values: [N, M] or [N, M, D] -> the kept rows, and zeros in the rest.
Tensor select(const Tensor& values, const Kept& kept);

/// values: [N, M] or [N, M, D]; indices: [N, K] -> [N, K] or [N, K, D].
Tensor gather_rows(const Tensor& values, const Tensor& indices);

}  // namespace lanner
