#include "lanner/models/families/rcnn/anchors.h"

#include <array>
#include <cmath>

namespace lanner::rcnn {
namespace {

constexpr std::array heights_over_widths{0.5F, 1.0F, 2.0F};

Box anchor_shape(float size, float ratio, float stride, AnchorRule rule) {
  float half_width = size / std::sqrt(ratio) / 2;
  float half_height = size * std::sqrt(ratio) / 2;
  float centre = 0;
  if (rule == AnchorRule::rounded) {
    half_width = std::nearbyint(half_width);
    half_height = std::nearbyint(half_height);
  } else if (rule == AnchorRule::quantised) {
    const float width = std::nearbyint(stride / std::sqrt(ratio));
    half_width = width * size / stride / 2;
    half_height = std::nearbyint(width * ratio) * size / stride / 2;
    centre = stride / 2;
  }
  return {centre - half_width, centre - half_height, centre + half_width, centre + half_height};
}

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
    const AnchorRule rule = options.conventions.anchors;
    AnchorGrid grid{cells, {nominal_stride, nominal_stride}, {}, first};
    if (rule == AnchorRule::rounded) grid.stride = {canvas.width / cells.width, canvas.height / cells.height};
    for (const float ratio : heights_over_widths) {
      for (const float size : sizes)
        grid.shapes.push_back(anchor_shape(size, ratio, static_cast<float>(nominal_stride), rule));
    }
    first += grid.count();
    nominal_stride *= 2;
    grids.push_back(std::move(grid));
  }
  return grids;
}

}  // namespace lanner::rcnn
