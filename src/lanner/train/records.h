#pragma once

#include "lanner/train/recipe.h"

namespace lanner {

/// Upper bounds for what a run records beside its tensors, which grows with its classes and images: the headers of
/// weights, dataset.json, summary.json, the log and the report.
struct RecordsSize {
  int64_t header_bytes = 0;  ///< of one weights file or checkpoint
  int64_t disk_bytes = 0;    ///< of the other files, while each is being replaced; without the report's script
  int64_t memory_bytes = 0;  ///< while they are made
};

RecordsSize records_size(const Job& job);

/// Throws `over-limit` if the header of the best weights could be too large to read.
void require_storable(const Job& job);

/// With more classes than this, the best weights keep the curves of only so many: those with the lowest AP.
constexpr size_t most_stored_curves = 1000;

}  // namespace lanner
