#pragma once

#include "lanner/models/dense.h"
#include "lanner/models/solov2/solov2.h"

namespace lanner::solov2 {

/// Its counts are the positive cells, and the entries.
struct SoloTargets : Targets {
  /// A cell that must draw an object's mask. Two objects may share a cell.
  struct Entry {
    int64_t cell;
    size_t object;
  };

  Scene scene;
  std::vector<int64_t> labels;
  std::vector<Entry> entries;
};

std::vector<CellGrid> cell_grids(const Options& options, Size canvas);

/// An object with only a box teaches its cells their class, and has no entries.
std::unique_ptr<SoloTargets> assign_cells(const Options& options, const Scene& scene);

}  // namespace lanner::solov2
