#include "lanner/ops/roi_align.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/full_like.h>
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

/// Each bin is a weighted bag of rows, four for each sample, from one table of all the pyramid's cells.
/// Pairs are x and y. Only the aligned form waits for the device, to learn its number of samples.
Tensor plain_roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins,
                       bool aligned) {
  const int64_t channels = pyramid.levels[0].size(1);
  std::vector<Tensor> tables;
  std::vector<int64_t> layouts;
  std::vector<float> scales;
  int64_t first_row = 0;
  for (const Tensor& level : pyramid.levels) {
    scales.push_back(scale_of(pyramid, tables.size()));
    layouts.insert(layouts.end(), {first_row, level.size(3), level.size(2)});
    tables.push_back(level.movedim(1, -1).reshape({-1, channels}));
    first_row += tables.back().size(0);
  }
  const Tensor levels = level_indices.flatten();
  const auto numbers = [&](int64_t count) { return at::arange(count, levels.options()); };
  const Tensor layout = upload(layouts, boxes.device(), {-1, 3}).index_select(0, levels);
  const Tensor cells = layout.narrow(1, 1, 2);
  const Tensor origins = layout.select(1, 0) + numbers(levels.size(0)).div(boxes.size(1), "floor") * cells.prod(1);
  const auto corners =
      (boxes.detach().flatten(0, 1) * upload(scales, boxes.device()).index_select(0, levels).unsqueeze(1)).split(2, 1);
  const Tensor bin_sizes = (corners[1] - corners[0]).clamp_min(aligned ? 0 : 1) / bins;
  const Tensor grids = aligned ? at::minimum(bin_sizes.ceil().to(at::kLong), cells) : at::full_like(cells, 2);

  const Tensor bag_sizes = grids.prod(1, true).expand({-1, bins * bins}).flatten();
  const Tensor bag_starts = bag_sizes.cumsum(0) - bag_sizes;
  const Tensor bags = at::repeat_interleave(bag_sizes, aligned ? std::nullopt : std::optional(4 * bag_sizes.size(0)));
  const Tensor rois = bags.div(bins * bins, "floor");
  const auto own = [&](const Tensor& of_rois) { return of_rois.index_select(0, rois); };
  const auto pair_in = [](const Tensor& number, const auto& width) {
    return at::stack({number.remainder(width), number.div(width, "floor")}, 1).to(at::kFloat);
  };
  const Tensor grid = own(grids);
  const Tensor within = pair_in(numbers(bags.size(0)) - bag_starts.index_select(0, bags), grid.select(1, 0));
  const Tensor steps = pair_in(bags.remainder(bins * bins), bins) + (within + 0.5) / grid;
  const Tensor positions = own(corners[0] - (aligned ? 0.5 : 0)) + steps * own(bin_sizes);

  const Tensor last = own(cells).to(at::kFloat) - 1;
  const Tensor shares = positions.ge(-1).logical_and(positions.le(last + 1)).to(at::kFloat) / grid;
  const Tensor inside = at::minimum(positions.clamp_min(0), last);
  const Tensor before = inside.floor();
  const auto taps = at::stack({before, at::minimum(before + 1, last)}, 2).to(at::kLong).unbind(1);
  const auto weights = at::stack({shares * (1 - (inside - before)), shares * (inside - before)}, 2).unbind(1);
  const Tensor row_starts = own(origins).unsqueeze(1) + taps[1] * own(cells.narrow(1, 0, 1));
  const Tensor table = at::cat(tables).to(at::kFloat);
  const Tensor pooled =
      std::get<0>(at::embedding_bag(table, (row_starts.unsqueeze(2) + taps[0].unsqueeze(1)).flatten(), 4 * bag_starts,
                                    false, 0, false, (weights[1].unsqueeze(2) * weights[0].unsqueeze(1)).flatten()));
  return pooled.to(tables[0].dtype()).view({-1, bins, bins, channels}).movedim(-1, 1);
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
    return kernels::RoiSampling{of,   values_of<float>(corners), values_of<int64_t>(indices),
                                bins, &kernels::best_routines(), aligned};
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
