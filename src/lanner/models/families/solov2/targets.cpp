#include "lanner/models/families/solov2/targets.h"

#include <cmath>

namespace lanner::solov2 {
namespace {

/// The cells within a tenth of the object's side of its middle, and at most one from the middle's own: first and last.
std::pair<int, int> cells_near(double middle, double side, double stride, int cells) {
  const auto cell = [&](double position) { return static_cast<int>(std::floor(position / stride)); };
  return {std::max({0, cell(middle - 0.1 * side), cell(middle) - 1}),
          std::min({cells - 1, cell(middle + 0.1 * side), cell(middle) + 1})};
}

}  // namespace

std::vector<CellGrid> cell_grids(const Options& options, Size canvas) {
  std::vector<CellGrid> grids;
  for (const int side : options.grids) {
    const Point stride{static_cast<double>(canvas.width) / side, static_cast<double>(canvas.height) / side};
    grids.push_back({{side, side}, stride, grids.empty() ? 0 : grids.back().end()});
  }
  return grids;
}

float largest_size(const Options& options, size_t level) {
  return std::ldexp(options.first_size, static_cast<int>(level));
}

Tensor by_grid(const Options& options, const std::array<float, 5>& values, Device device) {
  std::vector<float> cells;
  for (size_t level = 0; level < values.size(); ++level) {
    cells.insert(cells.end(), options.grids[level] * options.grids[level], values[level]);
  }
  return upload(cells, device);
}

std::unique_ptr<SoloTargets> assign_cells(const Options& options, const Scene& scene) {
  const std::vector<CellGrid> grids = cell_grids(options, scene.canvas);
  auto targets = std::make_unique<SoloTargets>();
  targets->scene = scene;
  targets->labels = background_labels(grids, scene);
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    const Box& box = scene.objects[object].box;
    const Point middle = middle_of(scene, object);
    const float size = std::sqrt(box.area());
    for (size_t level = 0; level < grids.size(); ++level) {
      const float largest = largest_size(options, level);
      if ((level > 0 && size < largest / 4) || (level + 1 < grids.size() && size > largest)) continue;
      const CellGrid& grid = grids[level];
      const auto [left, right] = cells_near(middle.x, box.width(), grid.stride.x, grid.cells.width);
      const auto [top, bottom] = cells_near(middle.y, box.height(), grid.stride.y, grid.cells.height);
      for (int y = top; y <= bottom; ++y) {
        for (int x = left; x <= right; ++x) {
          targets->labels[grid.number(x, y)] = scene.objects[object].class_index;
          if (scene.mask_of(object) != nullptr) targets->entries.push_back({grid.number(x, y), object});
        }
      }
    }
  }
  const auto positives = std::ranges::count_if(targets->labels, [](int64_t label) { return label >= 0; });
  targets->counts = {static_cast<double>(positives), static_cast<double>(targets->entries.size())};
  return targets;
}

}  // namespace lanner::solov2
