#include "lanner/models/rcnn/anchors.h"

#include <array>
#include <cmath>

namespace lanner::rcnn {
namespace {

constexpr std::array heights_over_widths{0.5F, 1.0F, 2.0F};

}  // namespace

int64_t anchors_per_cell(const Options& options) {
  return std::ssize(heights_over_widths) * std::ssize(options.anchor_sizes[0]);
}

std::vector<AnchorGrid> anchor_grids(const Options& options, Size canvas) {
  std::vector<AnchorGrid> grids;
  int nominal_stride = 1 << options.first_level;
  int64_t first = 0;
  for (const auto& sizes : options.anchor_sizes) {
    const Size cells{(canvas.width - 1) / nominal_stride + 1, (canvas.height - 1) / nominal_stride + 1};
    // Where the nominal stride does not divide the canvas, this is a little less, as in torchvision.
    AnchorGrid grid{cells, {canvas.width / cells.width, canvas.height / cells.height}, {}, first};
    for (const float ratio : heights_over_widths) {
      for (const float size : sizes) {
        const float half_width = std::nearbyint(size / std::sqrt(ratio) / 2);
        const float half_height = std::nearbyint(size * std::sqrt(ratio) / 2);
        grid.shapes.push_back({-half_width, -half_height, half_width, half_height});
      }
    }
    first += grid.count();
    nominal_stride *= 2;
    grids.push_back(std::move(grid));
  }
  return grids;
}

}  // namespace lanner::rcnn
