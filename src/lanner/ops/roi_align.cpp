#include "lanner/ops/roi_align.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "lanner/kernels/pooling.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

float scale_of(const Pyramid& pyramid, size_t index) {
  return std::ldexp(1.0F, -pyramid.first_level - static_cast<int>(index));
}

/// Where RoIs lie in one table of all the pyramid's cells. Pairs are x and y.
struct RoiTable {
  Tensor rows;       ///< [cells, C]
  Tensor origins;    ///< int64 [R]: the first row of each RoI's own image and level
  Tensor cells;      ///< int64 [R, 2]: the size of that level
  Tensor corners;    ///< [R, 2], in its cells
  Tensor bin_sizes;  ///< [R, 2]

  RoiTable(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins, bool aligned) {
    std::vector<Tensor> tables;
    std::vector<int64_t> layouts;
    std::vector<float> scales;
    for (int64_t first_row = 0; const Tensor& level : pyramid.levels) {
      scales.push_back(scale_of(pyramid, tables.size()));
      layouts.insert(layouts.end(), {first_row, level.size(3) * level.size(2), level.size(3), level.size(2)});
      first_row += tables.emplace_back(level.movedim(1, -1).reshape({-1, level.size(1)})).size(0);
    }
    rows = tables.size() == 1 ? tables[0] : at::cat(tables);
    const Tensor levels = level_indices.flatten();
    const Tensor layout = upload(layouts, boxes.device(), {-1, 4}).index_select(0, levels);
    const Tensor images = at::arange(levels.size(0), levels.options()).div(boxes.size(1), "floor");
    origins = layout.select(1, 0) + images * layout.select(1, 1);
    cells = layout.narrow(1, 2, 2);
    const auto ends =
        (boxes.detach().flatten(0, 1) * upload(scales, boxes.device()).index_select(0, levels).unsqueeze(1))
            .split(2, 1);
    corners = aligned ? ends[0] - 0.5 : ends[0];
    bin_sizes = (ends[1] - ends[0]).clamp_min(aligned ? 0 : 1) / bins;
  }

  /// Each bin is a weighted bag of rows. It sums in fp32, whatever the rows are in.
  Tensor pooled(const Tensor& indices, const Tensor& starts, const Tensor& weights, int64_t bins) const {
    const Tensor bags = std::get<0>(
        at::embedding_bag(rows, indices.flatten(), starts, false, 0, false, weights.flatten().to(rows.dtype())));
    return bags.view({-1, bins, bins, rows.size(1)}).movedim(-1, 1);
  }
};

/// The cells before and after each position, and their weights, in a new last axis. `last` is the last cell.
std::pair<Tensor, Tensor> taps_at(const Tensor& positions, const Tensor& last) {
  const Tensor counts = positions.ge(-1).logical_and(positions.le(last + 1)).unsqueeze(-1);
  const Tensor inside = at::minimum(positions.clamp_min(0), last);
  const Tensor before = inside.floor();
  const Tensor rest = inside - before;
  return {at::stack({before, at::minimum(before + 1, last)}, -1), at::stack({1 - rest, rest}, -1) * counts};
}

/// With 2x2 samples a bin, the taps are worked out along each axis alone, and only their product has a bin's 16.
Tensor fixed_roi_align(const RoiTable& table, int64_t bins) {
  const Tensor steps = at::arange(0.25, static_cast<double>(bins), 0.5, table.corners.options());
  const auto [cells, shares] = taps_at(table.corners.unsqueeze(2) + steps * table.bin_sizes.unsqueeze(2),
                                       table.cells.unsqueeze(2).to(at::kFloat) - 1);
  const auto across = [&](const Tensor& values) { return values.reshape({-1, 1, bins, 1, 4}); };
  const auto down = [&](const Tensor& values) { return values.reshape({-1, bins, 1, 4, 1}); };
  const auto taps = cells.to(at::kInt).unbind(1);
  const auto weights = (shares / 2).unbind(1);
  const Tensor lines =
      (table.origins.view({-1, 1, 1}) + taps[1] * table.cells.select(1, 0).reshape({-1, 1, 1})).to(at::kInt);
  const Tensor indices = down(lines) + across(taps[0]);
  return table.pooled(indices, at::arange(0, indices.numel(), 16, indices.options()),
                      down(weights[1]) * across(weights[0]), bins);
}

/// With a sample for each cell that a bin spans. It waits for the device, to learn how many those are.
Tensor adaptive_roi_align(const RoiTable& table, int64_t bins) {
  const Tensor grids = at::minimum(table.bin_sizes.ceil().to(at::kLong), table.cells);
  const Tensor bag_sizes = (grids.narrow(1, 0, 1) * grids.narrow(1, 1, 1)).expand({-1, bins * bins}).flatten();
  const Tensor bag_starts = bag_sizes.cumsum(0) - bag_sizes;
  const Tensor bags = at::repeat_interleave(bag_sizes);
  const Tensor rois = bags.div(bins * bins, "floor");
  const auto own = [&](const Tensor& of_rois) { return of_rois.index_select(0, rois); };
  const auto pair_in = [](const Tensor& number, const auto& width) {
    return at::stack({number.remainder(width), number.div(width, "floor")}, 1).to(at::kFloat);
  };
  const Tensor grid = own(grids);
  const Tensor within =
      pair_in(at::arange(bags.size(0), bags.options()) - bag_starts.index_select(0, bags), grid.select(1, 0));
  const Tensor steps = pair_in(bags.remainder(bins * bins), bins) + (within + 0.5) / grid;
  const auto [cells, shares] =
      taps_at(own(table.corners) + steps * own(table.bin_sizes), own(table.cells).to(at::kFloat) - 1);
  const auto taps = cells.to(at::kLong).unbind(1);
  const auto weights = (shares / grid.unsqueeze(2)).unbind(1);
  const Tensor lines = own(table.origins).unsqueeze(1) + taps[1] * own(table.cells.narrow(1, 0, 1));
  return table.pooled(lines.unsqueeze(2) + taps[0].unsqueeze(1), 4 * bag_starts,
                      weights[1].unsqueeze(2) * weights[0].unsqueeze(1), bins);
}

Tensor plain_roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins,
                       bool aligned) {
  return (aligned ? adaptive_roi_align : fixed_roi_align)({pyramid, boxes, level_indices, bins, aligned}, bins);
}

Tensor host_roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins,
                      bool aligned) {
  std::vector<Tensor> features;
  std::vector<kernels::Level> levels;
  for (const Tensor& level : pyramid.levels) {
    features.push_back(dense(level));
    levels.push_back({shape_of(level), floats_of(features.back()), scale_of(pyramid, levels.size())});
  }
  const auto sampling = [corners = download(boxes), indices = download(level_indices), bins,
                         aligned](const std::vector<kernels::Level>& of) {
    return kernels::RoiSampling{of,   values_of<float>(corners),     values_of<int64_t>(indices),
                                bins, &kernels::best_simd_kernels(), aligned};
  };
  const Tensor output = empty_image({level_indices.numel(), bins, bins, levels[0].shape.channels});
  kernels::roi_align(sampling(levels), floats_of(output));

  return with_backward(output, pyramid.levels, [levels, sampling](const Tensor& gradient) mutable {
    std::vector<Tensor> gradients;
    for (kernels::Level& level : levels) {
      gradients.push_back(empty_image(level.shape).zero_());
      level.data = floats_of(gradients.back());
    }
    kernels::add_roi_align_gradient(sampling(levels), floats_of(dense(gradient)));
    return gradients;
  });
}

}  // namespace

Tensor roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins,
                 Kernels kernels, bool aligned) {
  const bool on_host = uses_host_kernels(pyramid.levels[0], kernels) && fills_vectors(pyramid.levels[0]);
  return as_one_op(
      "lanner::roi_align", {pyramid.levels, pyramid.first_level, boxes, level_indices, bins, aligned},
      [&] { return (on_host ? host_roi_align : plain_roi_align)(pyramid, boxes, level_indices, bins, aligned); });
}

}  // namespace lanner
