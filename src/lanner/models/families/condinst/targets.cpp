#include "lanner/models/families/condinst/targets.h"

#include <cmath>
#include <map>

namespace lanner::condinst {
namespace {

constexpr double centre_radius = 1.5;  ///< in strides

/// A level predicts the distances from 4 to 8 of its strides; the first and last take all that is smaller and larger.
std::optional<Positive> positive_at(const CellGrid& grid, size_t level, int64_t x, int64_t y, const Box& box,
                                    Point middle) {
  const Point at = grid.centre(x, y);
  const double stride = grid.stride.x;
  if (std::max(std::abs(at.x - middle.x), std::abs(at.y - middle.y)) >= centre_radius * stride) return std::nullopt;
  const auto in_strides = [&](double pixels) { return static_cast<float>(pixels / stride); };
  const std::array distances{in_strides(at.x - box.x1), in_strides(at.y - box.y1), in_strides(box.x2 - at.x),
                             in_strides(box.y2 - at.y)};
  const auto [nearest, farthest] = std::ranges::minmax(distances);
  if (nearest <= 0 || (level > 0 && farthest < 4) || (level + 1 < level_count && farthest > 8)) return std::nullopt;
  const auto balance = [](float a, float b) { return std::min(a, b) / std::max(a, b); };
  const float centreness = std::sqrt(balance(distances[0], distances[2]) * balance(distances[1], distances[3]));
  return Positive{.cell = grid.number(x, y), .level = level, .distances = distances, .centreness = centreness};
}

}  // namespace

std::unique_ptr<CondInstTargets> assign_cells(const Options& options, const Scene& scene) {
  const std::vector<CellGrid> grids = pyramid_grids(scene.canvas, level_count);
  std::map<int64_t, Positive> by_number;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    const Box& box = scene.objects[object].box;
    const Point middle = middle_of(scene, object);
    for (size_t level = 0; level < grids.size(); ++level) {
      const CellGrid& grid = grids[level];
      const auto column = [&](double offset) {
        return first_centre_from(middle.x / grid.stride.x + offset, grid.cells.width);
      };
      const auto row = [&](double offset) {
        return first_centre_from(middle.y / grid.stride.y + offset, grid.cells.height);
      };
      for (int64_t y = row(-centre_radius); y < row(centre_radius); ++y) {
        for (int64_t x = column(-centre_radius); x < column(centre_radius); ++x) {
          auto positive = positive_at(grid, level, x, y, box, middle);
          if (!positive) continue;
          positive->object = object;
          Positive& holder = by_number.try_emplace(positive->cell, *positive).first->second;
          if (box.area() < scene.objects[holder.object].box.area()) holder = *positive;
        }
      }
    }
  }

  auto targets = std::make_unique<CondInstTargets>();
  targets->scene = scene;
  targets->labels = background_labels(grids, scene);
  double centreness = 0;
  for (const auto& [cell, positive] : by_number) {
    targets->labels[cell] = scene.objects[positive.object].class_index;
    targets->positives.push_back(positive);
    if (scene.mask_of(positive.object) != nullptr) targets->instances.push_back(positive);
    centreness += positive.centreness;
  }
  scene.random("instances").keep_some(targets->instances, options.instances, [](const Positive& one) {
    return one.cell;
  });
  targets->counts = {static_cast<double>(by_number.size()), centreness, static_cast<double>(targets->instances.size())};
  return targets;
}

}  // namespace lanner::condinst
