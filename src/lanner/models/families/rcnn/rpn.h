#pragma once

#include <span>
#include <vector>

#include "lanner/models/families/rcnn/targets.h"
#include "lanner/models/layers/layers.h"
#include "lanner/ops/roi_align.h"

namespace lanner::rcnn {

/// A fixed number of rows for each image, best first, with zeros in those that are not valid.
struct Proposals {
  Tensor boxes;       ///< [N, K, 4], in canvas pixels, with no gradient
  Tensor anchor_ids;  ///< int64 [N, K]
  Tensor valid;       ///< bool [N, K]
};

/// The region proposal network. It reads the pyramid's levels, and a sixth made of every second cell of the fifth.
class Rpn {
 public:
  Rpn(Parameters& store, const Options& options);

  /// The usual number, or more if that is too few for so many objects.
  Proposals propose(const Pyramid& pyramid, const ImageBatch& images, int64_t objects, Kernels kernels) const;

  /// The training proposals. Appends the two losses to `losses`.
  Proposals train(const Pyramid& pyramid, const ImageBatch& images, std::span<const RcnnTargets* const> targets,
                  Kernels kernels, std::vector<LossTerm>& losses) const;

 private:
  /// For anchors in their order: logits [N, A] and deltas [N, A, 4].
  struct Outputs {
    Tensor logits;
    Tensor deltas;
  };

  std::vector<Outputs> run_everywhere(const std::vector<Tensor>& levels, Kernels kernels) const;
  /// The same values at a few anchors of each level, numbered across its images: logits [S] and deltas [S, 4].
  Outputs run_at(const std::vector<Tensor>& levels, const std::vector<std::vector<int64_t>>& anchors,
                 Kernels kernels) const;
  Proposals best_boxes(const std::vector<Outputs>& outputs, const ImageBatch& images, int64_t count,
                       bool without_waiting = false) const;

  Options options_;
  Layer hidden_;
  Layer logits_;
  Layer deltas_;
};

}  // namespace lanner::rcnn
