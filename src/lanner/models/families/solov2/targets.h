#pragma once

#include "lanner/models/families/solov2/solov2.h"
#include "lanner/models/layers/dense.h"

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

/// The root of the box area of the largest objects that a grid takes. The last takes all larger ones too.
float largest_size(const Options& options, size_t level);

/// Each grid's value, at each of its cells: [cells].
Tensor by_grid(const Options& options, const std::array<float, 5>& values, Device device);

/// An object with only a box teaches its cells their class, and has no entries.
std::unique_ptr<SoloTargets> assign_cells(const Options& options, const Scene& scene);

}  // namespace lanner::solov2
