#include "lanner/models/families/quick/targets.h"

#include <cmath>
#include <map>
#include <numeric>

#include "lanner/geometry/resample.h"

namespace lanner::quick {
namespace {

/// map: [side, side], which is zero.
void draw_in_box(const Rle& mask, const Box& box, int side, std::span<float> map) {
  add_resampled(mask, roi_weights(side, box.x1 - 0.5F, box.x2 - 0.5F, mask.size.width),
                roi_weights(side, box.y1 - 0.5F, box.y2 - 0.5F, mask.size.height), map);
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
    const Instance& object = scene.objects[targets.mask_objects.emplace_back(outlined[i % outlined.size()])];
    const Box& box = targets.mask_boxes.emplace_back(shaken(object.box, 0.06, random));
    targets.masks.resize((i + 1) * cells);
    draw_in_box(*object.rle(), box, MaskHead::side, std::span(targets.masks).last(cells));
  }
}

/// The fullest cell of a sketch is 1, however thin its object is. An object with no mask fills its box.
void add_sketches(QuickTargets& targets) {
  for (const Instance& object : targets.scene.objects) {
    auto& sketch = targets.sketches.emplace_back();
    if (object.rle() != nullptr) draw_in_box(*object.rle(), object.box, sketch_side, sketch);
    const float most = std::ranges::max(sketch);
    for (float& share : sketch) share = most > 0 ? share / most : 1;
  }
}

/// An object owns a cell of which it covers twice as much as any other.
void add_owners(QuickTargets& targets) {
  const Scene& scene = targets.scene;
  for (const CellGrid& grid : pyramid_grids(scene.canvas, level_count)) {
    const auto stride = static_cast<int>(grid.stride.x);
    std::vector<float> most(pixel_count(grid.cells)), shares;
    targets.owners.resize(grid.end(), -1);
    for (size_t object = 0; object < scene.objects.size(); ++object) {
      const Rle* mask = scene.mask_of(object);
      if (mask == nullptr) continue;
      shares.assign(most.size(), 0);
      add_resampled(*mask, strided_weights(grid.cells.width, stride, 0, stride, mask->size.width),
                    strided_weights(grid.cells.height, stride, 0, stride, mask->size.height), shares);
      for (size_t cell = 0; cell < most.size(); ++cell) {
        if (2 * shares[cell] <= most[cell]) continue;
        targets.owners[grid.first + cell] = shares[cell] > 2 * most[cell] ? static_cast<int>(object) : -1;
        most[cell] = std::max(most[cell], shares[cell]);
      }
    }
  }
}

void add_poses(QuickTargets& targets) {
  const Scene& scene = targets.scene;
  std::vector<size_t> posed;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    if (scene.objects[object].pose && !scene.objects[object].pose->points.empty()) posed.push_back(object);
  }
  Random random = scene.random("poses");
  random.shuffle(posed);
  for (size_t i = 0; i < posed_boxes && !posed.empty(); ++i) {
    const size_t object = posed[i % posed.size()];
    targets.poses.emplace_back(shaken(scene.objects[object].box, 0.06, random), object);
  }
}

size_t box_columns(const QuickTargets& targets) { return targets.oriented ? 5 : 4; }

Region region_in(const float* row, const QuickTargets& targets) {
  return {{row[0], row[1], row[2], row[3]}, targets.oriented ? row[4] : 0};
}

/// Draws indices in proportion to their weights, one from each equal stretch of the total.
class Lottery {
 public:
  void add(double weight) { ends_.push_back(total() + weight); }
  double total() const { return ends_.empty() ? 0 : ends_.back(); }
  /// None where nothing has any weight.
  std::vector<size_t> draw(int count, Random& random) const {
    std::vector<size_t> indices;
    for (int i = 0; i < count && total() > 0; ++i)
      indices.push_back(std::ranges::lower_bound(ends_, (i + 1 - random.uniform()) / count * total()) - ends_.begin());
    return indices;
  }

 private:
  std::vector<double> ends_;
};

struct Claim {
  Positive positive;
  float overlap = 0;
  double merit = 0;
};

/// The object's best cells. A box is widened to a cell of the finest grid, so that it has at least one.
std::vector<Claim> claims_of(const QuickTargets& targets, size_t object, std::span<const CellGrid> grids,
                             std::span<const float> predictions) {
  const Scene& scene = targets.scene;
  const bool owns_cells = std::ranges::count(targets.owners, static_cast<int>(object)) > 0;
  const size_t row_size = predictions.size() / grids.back().end();
  const Region& wanted = targets.regions[object];
  const auto [x1, y1, x2, y2] = wanted.box;
  const double wider = std::max(0.0, grids[0].stride.x - wanted.box.width()) / 2;
  const double higher = std::max(0.0, grids[0].stride.y - wanted.box.height()) / 2;
  const Affine turn = Affine::rotation(wanted.radians, {(x1 + x2) / 2.0, (y1 + y2) / 2.0});
  const Affine box_from_canvas = turn.inverse();
  const Box bounds = turn * wanted.box;
  const double margin = grids[0].stride.x;
  std::vector<Claim> claims;
  for (const CellGrid& grid : grids) {
    const auto column = [&](double x) { return first_centre_from(x / grid.stride.x, grid.cells.width); };
    const auto line = [&](double y) { return first_centre_from(y / grid.stride.y, grid.cells.height); };
    const int64_t left = column(bounds.x1 - margin);
    const int64_t right = column(bounds.x2 + margin);
    for (int64_t y = line(bounds.y1 - margin); y < line(bounds.y2 + margin); ++y) {
      for (int64_t x = left; x < right; ++x) {
        const Point place = turn.turns() ? box_from_canvas.map(grid.centre(x, y)) : grid.centre(x, y);
        if (place.x < x1 - wider || place.x >= x2 + wider || place.y < y1 - higher || place.y >= y2 + higher) continue;
        const int64_t cell = grid.number(x, y);
        if (owns_cells && targets.owners[cell] != static_cast<int>(object)) continue;
        const float* row = &predictions[cell * row_size];
        const Region box = region_in(row, targets);
        const double overlap = iou(box, wanted);
        const double cubed = overlap * overlap * overlap;
        const double merit =
            cubed * cubed /
            std::sqrt(1 + std::exp(-double{row[box_columns(targets) + scene.objects[object].class_index]}));
        if (merit > 0) claims.push_back({{cell, object, 0, box}, static_cast<float>(overlap), merit});
      }
    }
  }
  const auto end = claims.begin() + static_cast<int64_t>(std::min(cells_per_object, claims.size()));
  std::ranges::partial_sort(claims, end, {}, [](const Claim& one) { return std::pair(-one.merit, one.positive.cell); });
  return {claims.begin(), end};
}

}  // namespace

float iou(const Region& a, const Region& b) {
  if (a.radians == 0 && b.radians == 0) return iou(a.box, b.box);
  return static_cast<float>(iou(turned(a.box, a.radians), turned(b.box, b.radians)));
}

Tensor upload_regions(std::span<const Region> regions, bool angles, Device device) {
  std::vector<float> rows;
  for (const auto& [box, radians] : regions) {
    rows.insert(rows.end(), {box.x1, box.y1, box.x2, box.y2});
    if (angles) rows.push_back(radians);
  }
  return upload(rows, device, {-1, angles ? 5 : 4});
}

Box shaken(const Box& box, double share, Random& random) {
  const auto move = [&](float side) {
    return static_cast<float>((random.uniform(-1, 1) + random.uniform(-1, 1) + random.uniform(-1, 1)) * share * side);
  };
  return {box.x1 + move(box.width()), box.y1 + move(box.height()), box.x2 + move(box.width()),
          box.y2 + move(box.height())};
}

std::unique_ptr<QuickTargets> targets_of(const Scene& scene, Task task, bool crossing) {
  auto targets = std::make_unique<QuickTargets>();
  targets->scene = scene;
  targets->background = background_labels(pyramid_grids(scene.canvas, level_count), scene);
  targets->oriented = task == Task::oriented;
  for (const Instance& object : scene.objects) {
    const bool is_turned = targets->oriented && object.oriented;
    targets->regions.push_back(is_turned ? Region{object.oriented->unturned(), object.oriented->radians}
                                         : Region{object.box});
  }
  if (has_masks(task)) add_masks(*targets);
  if (task == Task::keypoints) add_poses(*targets);
  if (crossing) {
    add_sketches(*targets);
    add_owners(*targets);
  }
  return targets;
}

std::vector<Positive> assign_cells(const QuickTargets& targets, std::span<const float> predictions) {
  const Scene& scene = targets.scene;
  const std::vector<CellGrid> grids = pyramid_grids(scene.canvas, level_count);
  std::map<int64_t, Claim> won;
  for (size_t object = 0; object < scene.objects.size(); ++object) {
    for (const Claim& claim : claims_of(targets, object, grids, predictions)) {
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

std::vector<Trial> draw_for_refiner(const QuickTargets& targets, std::span<const float> predictions,
                                    std::span<const Positive> positives) {
  const Scene& scene = targets.scene;
  Random random = scene.random("refiner");
  std::vector<Trial> trials;
  Lottery good;
  for (const Positive& one : positives) good.add(one.quality);
  const auto weight = static_cast<float>(good.total() / refined_boxes);
  for (const size_t index : good.draw(refined_boxes * 2 / 3, random)) {
    const Positive& one = positives[index];
    Region box = one.box;
    if (trials.size() % 2 == 1) {
      box.box = shaken(box.box, trial_shake, random);
      if (targets.oriented) box.radians += static_cast<float>(random.uniform(-trial_turn, trial_turn));
    }
    trials.push_back({box, targets.regions[one.object], weight, weight});
  }

  const size_t row_size = predictions.size() / targets.background.size();
  Lottery confident;
  for (size_t cell = 0; cell < targets.background.size(); ++cell) {
    const auto row = predictions.subspan(cell * row_size, row_size);
    const double score = 1 / (1 + std::exp(-std::ranges::max(row.subspan(box_columns(targets)))));
    const bool counts =
        targets.background[cell] != ignored_label && std::isfinite(score + region_in(row.data(), targets).box.area());
    confident.add(counts ? score * score : 0);
  }
  for (const size_t cell : confident.draw(refined_boxes / 3, random)) {
    Trial& trial = trials.emplace_back();
    trial.box = region_in(&predictions[cell * row_size], targets);
    for (const Region& object : targets.regions) {
      if (iou(trial.box, object) > iou(trial.box, trial.wanted)) trial.wanted = object;
    }
    trial.judgement_weight = std::max(weight, static_cast<float>(confident.total() / refined_boxes));
    if (iou(trial.box, trial.wanted) > least_overlap_to_move) trial.move_weight = trial.judgement_weight;
  }
  trials.resize(refined_boxes);
  return trials;
}

}  // namespace lanner::quick
