#pragma once

#include "lanner/ops/oriented.h"

// What is particular to oriented boxes. Within this family a box is [..., 4] as ever, or [..., 5]: the corners of an
// upright box, and the angle by which that is turned about its centre.
namespace lanner::quick {

inline bool has_angles(const Tensor& boxes) { return boxes.size(-1) == 5; }

/// To the form of ops/oriented.h, and back.
Tensor as_oriented(const Tensor& boxes);
Tensor as_turned_corners(const Tensor& oriented);

/// An angle jumps at the ends of its range, so a cell predicts a code that does not: the direction of four times the
/// angle, which a square has too, and that of twice the angle times the logarithm of the sides' ratio.
constexpr int64_t code_size = 4;

/// [..., 5] -> [..., code_size]
Tensor codes_of(const Tensor& boxes);
/// The boxes with these centres [..., 2], roots of their areas [..., 1] and codes. Their angles are within 45 degrees
/// of upright, and have no gradient.
Tensor decoded(const Tensor& centres, const Tensor& sizes, const Tensor& codes);

/// Like overlaps_of. Each pair is compared in the wanted box's frame, in whichever of its four forms is nearest, and
/// the angle between them costs about the overlap that it loses.
std::pair<Tensor, Tensor> turned_overlaps_of(const Tensor& found, const Tensor& wanted);

/// Like RoIAlign with one sample a bin, for parts [N, R x P, 4] of upright boxes that `boxes` [N, R, 5] then turns.
Tensor pooled_turned(const Tensor& map, int level, const Tensor& parts, const Tensor& boxes, int64_t bins,
                     const Execution& execution);

}  // namespace lanner::quick
