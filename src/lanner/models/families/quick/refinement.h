#pragma once

#include "lanner/models/families/quick/network.h"

namespace lanner::quick {

/// What the refiner makes of the boxes of a batch's cells, as a model predicts.
class Refinement {
 public:
  /// cell_boxes: [N, cells, 4], or with angles. The refiner knows no classes, so with `remembers` a cell is refined
  /// only once, however many classes and limits ask for it. That needs the host, and its memory follows the scores.
  Refinement(const Refiner& refiner, int rounds, Maps maps, Tensor cell_boxes, const Execution& execution,
             bool remembers);

  /// cells: int64 [N, M] -> their better boxes, and the logits of its judgement of those.
  std::pair<Tensor, Tensor> of(const Tensor& cells);

 private:
  std::pair<Tensor, Tensor> computed_for(const Tensor& cells) const;
  /// Those that it has not met, [N, K], or undefined for none. An image with fewer is padded with its first cell.
  Tensor new_among(const Tensor& cells);

  const Refiner& refiner_;
  int rounds_;
  Maps maps_;
  Tensor cell_boxes_;
  Execution execution_;
  std::vector<bool> is_known_;  ///< for each cell; empty unless it remembers
  Tensor boxes_, judgements_;
};

/// RoIAlign needs finite boxes, even from broken weights.
Tensor without_nan(const Tensor& boxes);

}  // namespace lanner::quick
