#include "lanner/models/families/quick/targets.h"

#include <cmath>
#include <map>
#include <numeric>

#include "lanner/geometry/resample.h"
#include "lanner/models/families/quick/network.h"

namespace lanner::quick {
namespace {

/// Each side moves by about this share of the box's size.
Box shaken(const Box& box, double share, Random& random) {
  const auto move = [&](float side) {
    return static_cast<float>((random.uniform(-1, 1) + random.uniform(-1, 1) + random.uniform(-1, 1)) * share * side);
  };
  return {box.x1 + move(box.width()), box.y1 + move(box.height()), box.x2 + move(box.width()),
          box.y2 + move(box.height())};
}

void add_masks(QuickTargets& targets) {
  constexpr size_t cells = size_t{MaskHead::side} * MaskHead::side;
  const Scene& scene = targets.scene;
  std::vector<size_t> outlined;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    if (scene.mask_of(object) != nullptr) outlined.push_back(object);
  }
  Random random = scene.random("masks");
  random.shuffle(outlined);
  for (size_t i = 0; i < masked_boxes && !outlined.empty(); ++i) {
    const Instance& object = scene.objects[outlined[i % outlined.size()]];
    const Box& box = targets.mask_boxes.emplace_back(shaken(object.box, 0.06, random));
    const Rle& mask = *object.rle();
    targets.masks.resize((i + 1) * cells);
    add_resampled(mask, roi_weights(MaskHead::side, box.x1 - 0.5F, box.x2 - 0.5F, mask.size.width),
                  roi_weights(MaskHead::side, box.y1 - 0.5F, box.y2 - 0.5F, mask.size.height),
                  std::span(targets.masks).last(cells));
  }
}

struct Claim {
  Positive positive;
  float overlap = 0;
  double merit = 0;
};

/// The object's best cells. A box is widened to a cell of the finest grid, so that it has at least one.
std::vector<Claim> claims_of(const Scene& scene, size_t object, std::span<const CellGrid> grids,
                             std::span<const float> predictions) {
  constexpr size_t cells_per_object = 10;
  const size_t row_size = predictions.size() / grids.back().end();
  const Box& wanted = scene.objects[object].box;
  const double wider = std::max(0.0, grids[0].stride.x - wanted.width()) / 2;
  const double higher = std::max(0.0, grids[0].stride.y - wanted.height()) / 2;
  std::vector<Claim> claims;
  for (const CellGrid& grid : grids) {
    const auto column = [&](double x) { return first_centre_from(x / grid.stride.x, grid.cells.width); };
    const auto line = [&](double y) { return first_centre_from(y / grid.stride.y, grid.cells.height); };
    const int64_t left = column(wanted.x1 - wider);
    const int64_t right = column(wanted.x2 + wider);
    for (int64_t y = line(wanted.y1 - higher); y < line(wanted.y2 + higher); ++y) {
      for (int64_t cell = grid.number(left, y); cell < grid.number(right, y); ++cell) {
        const float* row = &predictions[cell * row_size];
        const Box box{row[0], row[1], row[2], row[3]};
        const double overlap = iou(box, wanted);
        const double cubed = overlap * overlap * overlap;
        const double merit =
            cubed * cubed / std::sqrt(1 + std::exp(-double{row[4 + scene.objects[object].class_index]}));
        if (merit > 0) claims.push_back({{cell, object, 0, box}, static_cast<float>(overlap), merit});
      }
    }
  }
  const auto end = claims.begin() + static_cast<int64_t>(std::min(cells_per_object, claims.size()));
  std::ranges::partial_sort(claims, end, {}, [](const Claim& one) { return std::pair(-one.merit, one.positive.cell); });
  return {claims.begin(), end};
}

}  // namespace

std::unique_ptr<QuickTargets> targets_of(const Scene& scene, Task task) {
  auto targets = std::make_unique<QuickTargets>();
  targets->scene = scene;
  targets->background = background_labels(pyramid_grids(scene.canvas, level_count), scene);
  if (has_masks(task)) add_masks(*targets);
  return targets;
}

std::vector<Positive> assign_cells(const Scene& scene, std::span<const float> predictions) {
  const std::vector<CellGrid> grids = pyramid_grids(scene.canvas, level_count);
  std::map<int64_t, Claim> won;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    for (const Claim& claim : claims_of(scene, object, grids, predictions)) {
      if (Claim& holder = won[claim.positive.cell]; claim.overlap > holder.overlap) holder = claim;
    }
  }
  std::vector<Claim> best(scene.objects.size());
  for (const auto& [cell, claim] : won) {
    Claim& own = best[claim.positive.object];
    own = {{}, std::max(own.overlap, claim.overlap), std::max(own.merit, claim.merit)};
  }
  std::vector<Positive> positives;
  for (const auto& [cell, claim] : won) {
    const Claim& own = best[claim.positive.object];
    positives.emplace_back(claim.positive).quality = static_cast<float>(claim.merit / own.merit) * own.overlap;
  }
  return positives;
}

std::vector<Positive> draw_for_refiner(const Scene& scene, std::span<const Positive> positives) {
  std::vector<double> ends;
  for (const Positive& one : positives) ends.push_back((ends.empty() ? 0 : ends.back()) + one.quality);
  Random random = scene.random("refiner");
  std::vector<Positive> drawn;
  for (int64_t i = 0; i < refined_boxes; ++i) {
    const double place = (static_cast<double>(i) + random.uniform()) / refined_boxes * ends.back();
    Positive& one = drawn.emplace_back(positives[std::ranges::lower_bound(ends, place) - ends.begin()]);
    if (i % 2 == 1) one.box = shaken(one.box, 0.08, random);
  }
  return drawn;
}

}  // namespace lanner::quick
