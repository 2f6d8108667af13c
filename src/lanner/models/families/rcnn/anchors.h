#pragma once

#include <vector>

#include "lanner/geometry/box.h"
#include "lanner/models/families/rcnn/options.h"

namespace lanner::rcnn {

/// The anchors of one level, numbered by (y, x, shape).
struct AnchorGrid {
  Size cells;
  Size stride;
  std::vector<Box> shapes;  ///< of the first cell
  int64_t first = 0;        ///< the number of its first anchor among those of all levels

  int64_t count() const { return int64_t{cells.width} * cells.height * std::ssize(shapes); }
  Box anchor(int x, int y, size_t shape) const {
    const auto dx = static_cast<float>(x * stride.width);
    const auto dy = static_cast<float>(y * stride.height);
    return {shapes[shape].x1 + dx, shapes[shape].y1 + dy, shapes[shape].x2 + dx, shapes[shape].y2 + dy};
  }
  Box anchor(int64_t index) const {
    const int64_t cell = index / std::ssize(shapes);
    return anchor(static_cast<int>(cell % cells.width), static_cast<int>(cell / cells.width), index % shapes.size());
  }
};

/// Anchors at each cell: every size at three aspect ratios.
int64_t anchors_per_cell(const Options& options);

std::vector<AnchorGrid> anchor_grids(const Options& options, Size canvas);

}  // namespace lanner::rcnn
