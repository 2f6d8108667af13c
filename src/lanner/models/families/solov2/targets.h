#pragma once

#include <array>
#include <memory>

#include "lanner/models/description.h"
#include "lanner/models/detector.h"
#include "lanner/models/layers/dense.h"

namespace lanner::solov2 {

/// The sizes of a SOLOv2. The defaults are the paper's.
struct Options {
  int depth = 50;
  int64_t channels = 256;
  std::array<int, 5> grids{40, 36, 24, 16, 12};  ///< cells a side
  /// The first grid takes objects up to this size, the second from half to double it, and each next one double again.
  float first_size = 96;
  int64_t tower_width = 512;
  int tower_depth = 4;
  int64_t mask_width = 128;
  int64_t kernel_size = 256;
  bool locality = false;  ///< see with_locality
};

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
