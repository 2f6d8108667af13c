#include "lanner/ops/roi_align.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "lanner/kernels/pooling.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/host_image.h"

namespace lanner {
namespace {

float scale_of(const Pyramid& pyramid, size_t index) {
  return std::ldexp(1.0F, -pyramid.first_level - static_cast<int>(index));
}

/// Along one axis, each bin's two samples read two cells each. Both are [rois, bins, 4].
struct AxisSamples {
  Tensor cells;
  Tensor weights;
};

/// All arguments are [rois, 1]; `low` and `high` are in cells.
AxisSamples sample_axis(const Tensor& low, const Tensor& high, const Tensor& cells, int64_t bins) {
  const Tensor steps = (at::arange(2 * bins, low.options()) + 0.5) * 0.5;
  const Tensor position = low + steps * ((high - low).clamp_min(1) / bins);
  const Tensor share = position.ge(-1).logical_and(position.le(cells)).to(low.dtype()) * 0.5;
  const Tensor inside = at::minimum(position.clamp_min(0), cells - 1);
  const Tensor before = inside.floor();
  const Tensor fraction = inside - before;
  return {at::stack({before, at::minimum(before + 1, cells - 1)}, -1).to(at::kLong).view({-1, bins, 4}),
          at::stack({share * (1 - fraction), share * fraction}, -1).view({-1, bins, 4})};
}

/// Each bin is a weighted bag of 16 rows from one table of all the pyramid's cells.
Tensor plain_roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins) {
  const int64_t channels = pyramid.levels[0].size(1);
  std::vector<Tensor> tables;
  std::vector<int64_t> layouts;
  std::vector<float> scales;
  int64_t first_row = 0;
  for (const Tensor& level : pyramid.levels) {
    scales.push_back(scale_of(pyramid, tables.size()));
    layouts.insert(layouts.end(), {first_row, level.size(2), level.size(3)});
    tables.push_back(level.movedim(1, -1).reshape({-1, channels}));
    first_row += tables.back().size(0);
  }
  const Tensor indices = level_indices.flatten();
  const auto layout = upload(layouts, boxes.device(), {-1, 3}).index_select(0, indices).split(1, 1);
  const Tensor& heights = layout[1];
  const Tensor& widths = layout[2];
  const auto corners =
      (boxes.detach().flatten(0, 1) * upload(scales, boxes.device()).index_select(0, indices).unsqueeze(1)).split(1, 1);
  const AxisSamples down = sample_axis(corners[1], corners[3], heights.to(boxes.dtype()), bins);
  const AxisSamples across = sample_axis(corners[0], corners[2], widths.to(boxes.dtype()), bins);

  const Tensor images =
      at::arange(boxes.size(0), indices.options()).unsqueeze(1).expand_as(level_indices).reshape({-1, 1});
  const Tensor row_starts = (layout[0] + images * heights * widths).unsqueeze(2) + down.cells * widths.unsqueeze(2);
  const Tensor rows = (row_starts.view({-1, bins, 1, 4, 1}) + across.cells.view({-1, 1, bins, 1, 4})).flatten();
  const Tensor weights = (down.weights.view({-1, bins, 1, 4, 1}) * across.weights.view({-1, 1, bins, 1, 4})).flatten();
  const Tensor bags = at::arange(0, rows.numel(), 16, rows.options());
  const Tensor pooled = std::get<0>(at::embedding_bag(at::cat(tables), rows, bags, false, 0, false, weights));
  return pooled.view({-1, bins, bins, channels}).movedim(-1, 1);
}

Tensor host_roi_align(const Pyramid& pyramid, const Tensor& boxes, const Tensor& level_indices, int64_t bins) {
  std::vector<Tensor> features;
  std::vector<kernels::Level> levels;
  for (const Tensor& level : pyramid.levels) {
    features.push_back(dense(level));
    levels.push_back({shape_of(level), floats_of(features.back()), scale_of(pyramid, levels.size())});
  }
  const auto sampling = [corners = download(boxes), indices = download(level_indices),
                         bins](const std::vector<kernels::Level>& of) {
    return kernels::RoiSampling{of, values_of<float>(corners), values_of<int64_t>(indices), bins};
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
                 Kernels kernels) {
  const bool on_host = uses_host_kernels(pyramid.levels[0], kernels) && fills_vectors(pyramid.levels[0]);
  return (on_host ? host_roi_align : plain_roi_align)(pyramid, boxes, level_indices, bins);
}

}  // namespace lanner
