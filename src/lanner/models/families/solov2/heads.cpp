#include "lanner/models/families/solov2/heads.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/families/solov2/targets.h"
#include "lanner/models/layers/dense.h"
#include "lanner/models/layers/dynamic_masks.h"
#include "lanner/ops/resample.h"

namespace lanner::solov2 {
namespace {

/// x, then y, from -1 to 1: [1, 2, height, width], on the host.
Tensor coordinates(int64_t height, int64_t width) {
  const auto ramp = [](int64_t count) { return at::linspace(-1, 1, count, at::kFloat); };
  return at::stack({ramp(width).expand({height, -1}), ramp(height).unsqueeze(1).expand({-1, width})}).unsqueeze(0);
}

Tensor doubled(const Tensor& map) {
  return resize(map, bilinear_matrix(map.size(2), 2 * map.size(2)), bilinear_matrix(map.size(3), 2 * map.size(3)));
}

NormedConv mask_unit(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel) {
  return {store,
          {.conv_name = name + ".0",
           .norm_name = name + ".1",
           .in = in,
           .out = out,
           .kernel = kernel,
           .norm = Norm::group,
           .deviation = 0.01}};
}

/// [cells, 1]. At first the logit is 1 at the cell, and 0 half a typical object away.
Tensor radii_of(const Options& options, Device device) {
  std::array<float, 5> radii{};
  for (size_t level = 0; level < radii.size(); ++level) radii[level] = largest_size(options, level) / 4;
  return by_grid(options, radii, device).unsqueeze(1);
}

}  // namespace

InstanceHead::InstanceHead(Parameters& store, const Options& options, int64_t classes)
    : options_(options),
      class_tower_(
          add_tower(store, "ins_head.cate_tower", options.channels, options.tower_width, options.tower_depth, false)),
      kernel_tower_(add_tower(store, "ins_head.kernel_tower", options.channels + 2, options.tower_width,
                              options.tower_depth, false)),
      logits_(add_class_layer(store, "ins_head.cate_pred", {classes, options.tower_width, 3, 3}, 0.01)),
      kernels_(add_layer(store, "ins_head.kernel_pred",
                         {options.kernel_size + (options.locality ? locality_values : 0), options.tower_width, 3, 3},
                         0.01)) {}

InstanceHead::Outputs InstanceHead::operator()(const Pyramid& pyramid, Kernels kernels) const {
  const std::vector<Tensor> levels = with_level_6(pyramid);
  Outputs outputs;
  std::vector<Tensor> kernel_maps;
  for (size_t level = 0; level < levels.size(); ++level) {
    // The first and last levels pass through their neighbour's size on the way to their grid.
    const Tensor& via = levels[std::clamp<size_t>(level, 1, levels.size() - 2)];
    const Tensor down = bilinear_matrix(via.size(2), options_.grids[level]);
    const Tensor across = bilinear_matrix(via.size(3), options_.grids[level]);
    const Tensor input = resize(levels[level], down.mm(bilinear_matrix(levels[level].size(2), via.size(2))),
                                across.mm(bilinear_matrix(levels[level].size(3), via.size(3))));
    const Tensor places = resize(coordinates(via.size(2), via.size(3)), down, across);

    Tensor x = kernel_tower_[0].with_channels(input, places, kernels);
    for (const NormedConv& conv : std::span(kernel_tower_).subspan(1)) x = conv(x, true, kernels);
    kernel_maps.push_back(conv2d(x, kernels_.plain(), 1, kernels));
    x = input;
    for (const NormedConv& conv : class_tower_) x = conv(x, true, kernels);
    outputs.logits.push_back(conv2d(x, logits_.plain(), 1, kernels).to(at::kFloat));
  }
  outputs.kernels = by_cell(kernel_maps);
  return outputs;
}

MaskFeatures::MaskFeatures(Parameters& store, const Options& options)
    : output_(mask_unit(store, "mask_head.conv_pred", options.mask_width, options.kernel_size, 1)) {
  for (int level = 0; level < 4; ++level) {
    auto& units = levels_.emplace_back();
    for (int i = 0; i < std::max(level, 1); ++i) {
      const int64_t in = i > 0 ? options.mask_width : options.channels + (level == 3 ? 2 : 0);
      units.push_back(
          mask_unit(store, fmt::format("mask_head.convs_all_levels.{}.conv{}", level, i), in, options.mask_width, 3));
    }
  }
}

Tensor MaskFeatures::operator()(const Pyramid& pyramid, Kernels kernels) const {
  // Each coarser level ends with a doubling, which is linear, so their sum is doubled once.
  Tensor sum;
  for (size_t level = 1; level < levels_.size(); ++level) {
    const Tensor& input = pyramid.levels[level];
    const NormedConv& first = levels_[level][0];
    Tensor x = level + 1 < levels_.size()
                   ? first(input, true, kernels)
                   : first.with_channels(input, coordinates(input.size(2), input.size(3)), kernels);
    for (const NormedConv& unit : std::span(levels_[level]).subspan(1)) x = unit(doubled(x), true, kernels);
    sum = sum.defined() ? sum + x : x;
  }
  return output_(levels_[0][0](pyramid.levels[0], true, kernels) + doubled(sum), true, kernels).to(at::kFloat);
}

MaskBasis with_locality(const MaskBasis& basis, const Options& options, Size canvas) {
  const Device device = basis.kernels.device();
  // From the canvas's middle, so that the squares stay small.
  const Tensor middle =
      upload<float>({static_cast<float>(canvas.width) / 2, static_cast<float>(canvas.height) / 2}, device);
  const auto places_of = [&](std::span<const CellGrid> grids) {
    return cell_table(grids, device).narrow(1, 0, 2) - middle;
  };

  const Size cells{canvas.width / DynamicHead::stride, canvas.height / DynamicHead::stride};
  const Tensor pixels = places_of({{CellGrid{cells, {DynamicHead::stride, DynamicHead::stride}}}});
  const Tensor powers = at::cat({pixels.square(), pixels, pixels.new_ones({pixels.size(0), 1})}, 1)
                            .view({1, cells.height, cells.width, -1});
  const Tensor features =
      at::cat({basis.features.movedim(1, -1), powers.expand({basis.features.size(0), -1, -1, -1})}, 3);

  const auto parts = basis.kernels.split_with_sizes({options.kernel_size, 2, 1}, 2);
  const Tensor steepness = parts[1].clamp(-4, 4).exp() / radii_of(options, device).square();
  const Tensor centres = places_of(cell_grids(options, canvas));
  const Tensor constant = 1 + parts[2] - (steepness * centres.square()).sum(2, true);
  return {features.movedim(-1, 1), at::cat({parts[0], -steepness, 2 * steepness * centres, constant}, 2)};
}

Tensor centred_kernels(const Tensor& kernels, const Options& options, Size canvas) {
  const auto parts = kernels.split_with_sizes({options.kernel_size, 2, 1}, 2);
  const Tensor roots = (parts[1].clamp(-4, 4) * 0.5).exp() / radii_of(options, kernels.device());
  const Tensor centres = cell_table(cell_grids(options, canvas), kernels.device()).narrow(1, 0, 2);
  return at::cat({parts[0], parts[2] + 1, roots, centres.expand({kernels.size(0), -1, -1})}, 2);
}

Tensor centred_logits(const Tensor& features, const Tensor& rows) {
  const auto parts = rows.split_with_sizes({features.size(3), 1, 1, 1, 1, 1}, 2);
  const auto fall_along = [&](int64_t axis) {
    const Tensor places = (at::arange(features.size(2 - axis), rows.options()) + 0.5) * DynamicHead::stride;
    return ((places - parts[4 + axis]) * parts[2 + axis]).clamp(-128, 128).square();
  };
  const Tensor product = parts[0].bmm(features.flatten(1, 2).movedim(1, 2));
  return product.view({-1, features.size(1), features.size(2)}) +
         (parts[1] - fall_along(0)).view({-1, 1, features.size(2)}) - fall_along(1).view({-1, features.size(1), 1});
}

}  // namespace lanner::solov2
