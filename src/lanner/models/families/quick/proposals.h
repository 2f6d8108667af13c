#pragma once

#include "lanner/ops/execution.h"
#include "lanner/ops/nms.h"

// From many proposals for each object to one.

namespace lanner::quick {

/// [N, M] each, and more where it says so.
struct Proposals {
  Tensor boxes;  ///< [N, M, 4], or with angles
  Tensor scores;
  Tensor class_indices;
  Tensor sketches;  ///< [N, M, sketch_cells] in 0..1, where objects cross

  Proposals selected(const Kept& kept) const;
};

/// Each kept box becomes the mean of its object's proposals that overlap it well, with most weight for the best and the
/// nearest. A weight falls to 0 without a jump, so that rounding in another runtime moves no box.
Tensor voted_boxes(const Proposals& kept, const Proposals& all, const Execution& execution);

/// Like `nms`, but a proposal goes only for a better one that also has its shape, of any class. Up to three objects
/// may share a box. stacks: [classes], 1 for those that keep their rows beside each other, and else 0.
Kept nms_by_shape(const Proposals& all, const Tensor& stacks, const NmsOptions& options);

}  // namespace lanner::quick
