#include "lanner/models/families/condinst/mask_branch.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/models/layers/dense.h"
#include "lanner/ops/resize.h"

namespace lanner::condinst {
namespace {

constexpr int64_t hidden = 8;

Tensor instance_logits(const Tensor& features, const Tensor& rows) {
  const int64_t count = rows.size(0);
  const auto parts =
      rows.split_with_sizes({hidden * (2 + hidden), hidden * hidden, hidden, hidden, hidden, 1, 2, 1}, 1);
  const auto first = parts[0].reshape({count, hidden, -1}).split_with_sizes({2, hidden}, 2);
  // The first layer reads (instance - cell) / reach. With the instance's place moved into the bias, all instances read
  // the same channels, and the layer is one product.
  const Tensor of_place = first[0] / (8 * parts[7].unsqueeze(2));
  const Tensor bias = parts[3] + (of_place * parts[6].unsqueeze(1)).sum(2);
  const Tensor weight = at::cat({-of_place, first[1]}, 2).flatten(0, 1);
  Tensor x = bias.reshape({-1, 1}).addmm(weight, features.flatten(0, 1).t()).relu_().view({count, hidden, -1});
  x = parts[4].unsqueeze(2).baddbmm(parts[1].reshape({count, hidden, hidden}), x).relu_();
  x = parts[5].unsqueeze(2).baddbmm(parts[2].unsqueeze(1), x);
  return upsample_aligned(x.view({count, features.size(0), features.size(1)}), 2);
}

}  // namespace

DynamicHead three_layer_head() {
  return {.logits = instance_logits, .first_pixel = 2, .pixels = 1, .epsilon = 1e-5, .chunk = 16};
}

MaskBranch::MaskBranch(Parameters& store, const Options& options) {
  const auto unit = [&](const char* kind, int index, int64_t in) -> Unit {
    const std::string name = fmt::format("mask_branch.{}.{}", kind, index);
    const NormedConvOptions conv{.conv_name = name + ".0",
                                 .norm_name = name + ".1",
                                 .in = in,
                                 .out = options.mask_width,
                                 .kernel = 3,
                                 .norm = Norm::group,
                                 .deviation = 1 / std::sqrt(9 * static_cast<double>(in))};
    if (options.mask_norm == Norm::batch) return BatchNormConv(store, conv, 1e-5);
    return NormedConv(store, conv);
  };
  for (int i = 0; i < 3; ++i) refiners_.push_back(unit("refine", i, options.channels));
  for (int i = 0; i < options.mask_depth; ++i) tower_.push_back(unit("tower", i, options.mask_width));
  output_ =
      add_layer(store, fmt::format("mask_branch.tower.{}", options.mask_depth), {hidden, options.mask_width, 1, 1});
}

Tensor MaskBranch::operator()(const Pyramid& pyramid, Pass pass) const {
  const auto run = [&](const Unit& unit, const Tensor& input) {
    const auto* batched = std::get_if<BatchNormConv>(&unit);
    return batched != nullptr ? (*batched)(input, true, pass) : std::get<NormedConv>(unit)(input, true, pass.kernels);
  };
  Tensor x = run(refiners_[0], pyramid.levels[0]);
  for (size_t level = 1; level < refiners_.size(); ++level) {
    x = x + upsample_aligned(run(refiners_[level], pyramid.levels[level]), int64_t{1} << level);
  }
  for (const Unit& unit : tower_) x = run(unit, x);
  x = conv2d(x, output_.plain(), 1, pass.kernels).to(at::kFloat).movedim(1, -1);

  const Size canvas{8 * static_cast<int>(x.size(2)), 8 * static_cast<int>(x.size(1))};
  const Tensor places = cell_table(pyramid_grids(canvas, 1), x.device()).view({1, x.size(1), x.size(2), 3});
  return at::cat({places.narrow(3, 0, 2).expand({x.size(0), -1, -1, -1}), x}, 3).movedim(-1, 1);
}

}  // namespace lanner::condinst
