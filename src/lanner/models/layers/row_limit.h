#pragma once

#include "lanner/models/detector.h"

// A model ranks a bounded number of candidates, and gives a bounded number of rows. Neither bound may hide an object.
namespace lanner {

struct RowLimit {
  int64_t objects = 0;  ///< that the candidates should suffice for
  int64_t rows = 0;
};

/// The detections under one limit.
struct Limited {
  Detections found;
  /// Gives the most that a candidate which was left out could have scored, [N]. Empty if none was.
  std::function<Tensor()> cutoff;
};

/// Calls `choose` with the model's `usual` limit or the batch's, and again with higher ones as `complete_from` needs.
/// The model gives no score up to `floor`.
Detections with_enough_rows(const ImageBatch& images, int64_t usual, double floor,
                            const std::function<Limited(RowLimit)>& choose);

}  // namespace lanner
