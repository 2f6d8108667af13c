#include "lanner/models/layers/dense.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/softplus.h>

#include "lanner/geometry/rle.h"

namespace lanner {

std::vector<CellGrid> pyramid_grids(Size canvas, int count) {
  std::vector<CellGrid> grids;
  for (int stride = 8; std::ssize(grids) < count; stride *= 2) {
    const Size cells{(canvas.width - 1) / stride + 1, (canvas.height - 1) / stride + 1};
    const auto step = static_cast<double>(stride);
    grids.push_back({cells, {step, step}, grids.empty() ? 0 : grids.back().end()});
  }
  return grids;
}

Tensor cell_table(std::span<const CellGrid> grids, Device device) {
  std::vector<float> rows;
  for (const CellGrid& grid : grids) {
    for (int64_t cell = 0; cell < pixel_count(grid.cells); ++cell) {
      const Point centre = grid.centre(cell % grid.cells.width, cell / grid.cells.width);
      for (const double value : {centre.x, centre.y, grid.stride.x}) rows.push_back(static_cast<float>(value));
    }
  }
  return upload(rows, device, {-1, 3});
}

std::vector<int64_t> background_labels(std::span<const CellGrid> grids, const Scene& scene) {
  std::vector<int64_t> labels(grids.back().end(), background_label);
  for (const CellGrid& grid : grids) {
    const auto column = [&](float x) { return first_centre_from(x / grid.stride.x, grid.cells.width); };
    const auto row = [&](float y) { return first_centre_from(y / grid.stride.y, grid.cells.height); };
    for (const Box& crowd : scene.crowds) {
      for (int64_t y = row(crowd.y1); y < row(crowd.y2); ++y) {
        for (int64_t x = column(crowd.x1); x < column(crowd.x2); ++x) labels[grid.number(x, y)] = ignored_label;
      }
    }
  }
  return labels;
}

Point middle_of(const Scene& scene, size_t object) {
  if (const Rle* mask = scene.mask_of(object)) return rle_centroid(*mask);
  const Box& box = scene.objects[object].box;
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2};
}

Tensor by_cell(const std::vector<Tensor>& maps) {
  std::vector<Tensor> rows;
  for (const Tensor& map : maps) rows.push_back(map.movedim(1, -1).flatten(1, 2));
  return at::cat(rows, 1).to(at::kFloat);
}

Tensor one_hot(const Tensor& labels, int64_t classes) {
  return labels.unsqueeze(2).eq(at::arange(classes, labels.options())).to(at::kFloat);
}

Tensor focal_loss(const Tensor& logits, const Tensor& labels) {
  constexpr double alpha = 0.25;
  const Tensor wanted = one_hot(labels, logits.size(2));
  const Tensor weights = (1 - alpha + (2 * alpha - 1) * wanted) * labels.ne(ignored_label).unsqueeze(2).to(at::kFloat);
  const Tensor wrong = logits * (1 - 2 * wanted);  // the logit of the wrong answer
  return (weights * wrong.sigmoid().square() * at::softplus(wrong)).sum();
}

Candidates best_candidates(const Tensor& scores, int64_t count, const Execution& execution) {
  // On a CPU, ATen's topk copies each row at 16 bytes a value, outside the pool and so outside the budget.
  constexpr int64_t most_copied = 1 << 17;
  const int64_t classes = scores.size(2);
  const Tensor rows = scores.flatten(1);
  count = std::min({count, rows.size(1), execution.fixed_shapes ? most_ranked : count});
  Tensor best, indices;
  if (!rows.is_cpu() || execution.fixed_calls || rows.size(1) <= most_copied) {
    std::tie(best, indices) = rows.topk(count, 1);
  } else {
    for (int64_t first = 0; first < rows.size(1); first += most_copied) {
      const Tensor part = rows.slice(1, first, first + most_copied);
      const auto [own, own_places] = part.topk(std::min(count, part.size(1)), 1);
      const auto [kept, order] =
          (first == 0 ? own : at::cat({best, own}, 1)).topk(std::min(count, first + part.size(1)), 1);
      indices = (first == 0 ? own_places : at::cat({indices, own_places + first}, 1)).gather(1, order);
      best = kept;
    }
  }
  return {best, indices.div(classes, "floor"), indices.remainder(classes), count == rows.size(1)};
}

Tensor boxes_around(const Tensor& cells, const Tensor& distances) {
  const Tensor centres = cells.narrow(-1, 0, 2);
  const Tensor reach = distances * cells.narrow(-1, 2, 1);
  return at::cat({centres - reach.narrow(-1, 0, 2), centres + reach.narrow(-1, 2, 2)}, -1);
}

Tensor clip_boxes(const Tensor& boxes, const Tensor& extents) {
  return at::minimum(boxes.clamp_min(0), at::cat({extents, extents}, 1).unsqueeze(1));
}

}  // namespace lanner
