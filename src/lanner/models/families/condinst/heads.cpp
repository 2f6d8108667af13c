#include "lanner/models/families/condinst/heads.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <fmt/format.h>

#include "lanner/kernels/parallel.h"
#include "lanner/models/layers/dense.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/resample.h"

namespace lanner::condinst {
namespace {

const std::string head_prefix = "proposal_generator.fcos_head.";

Tensor run_tower(const std::vector<NormedConv>& tower, const Tensor& input, const Execution& execution) {
  const auto run = [&tower, kernels = execution.kernels](Tensor x) {
    for (const NormedConv& conv : tower) x = conv(x, true, kernels);
    return x;
  };
  return recomputed_if(execution.recompute >= Recompute::blocks, run, input);
}

/// Of boxes around the same points, given as distances: [P, 4] -> [P].
Tensor generalised_iou(const Tensor& a, const Tensor& b) {
  const auto area = [](const Tensor& sides) {
    return (sides.select(1, 0) + sides.select(1, 2)) * (sides.select(1, 1) + sides.select(1, 3));
  };
  const Tensor shared = area(at::minimum(a, b));
  const Tensor either = area(a) + area(b) - shared;
  const Tensor hull = area(at::maximum(a, b));
  return (shared + 1) / (either + 1) - (hull - either) / hull;
}

constexpr int64_t hidden = 8;

Tensor instance_logits(const Tensor& features, const Tensor& rows) {
  const int64_t images = rows.size(0);
  const int64_t count = images * rows.size(1);
  const auto parts =
      rows.flatten(0, 1).split_with_sizes({hidden * (2 + hidden), hidden * hidden, hidden, hidden, hidden, 1, 2, 1}, 1);
  const auto first = parts[0].reshape({count, hidden, -1}).split_with_sizes({2, hidden}, 2);
  // The first layer reads (instance - cell) / reach. With the instance's place moved into the bias, all instances read
  // the same channels, and the layer is one product.
  const Tensor of_place = first[0] / (8 * parts[7].unsqueeze(2));
  const Tensor bias = parts[3] + (of_place * parts[6].unsqueeze(1)).sum(2);
  const Tensor weight = at::cat({-of_place, first[1]}, 2).view({images, -1, 2 + hidden});
  Tensor x = bias.reshape({images, -1, 1})
                 .baddbmm(weight, features.flatten(1, 2).movedim(1, 2))
                 .relu_()
                 .view({count, hidden, -1});
  x = parts[4].unsqueeze(2).baddbmm(parts[1].reshape({count, hidden, hidden}), x).relu_();
  x = parts[5].unsqueeze(2).baddbmm(parts[2].unsqueeze(1), x);
  return upsample_aligned(x.view({count, features.size(1), features.size(2)}), 2);
}

}  // namespace

BoxHead::BoxHead(Parameters& store, const Options& options, int64_t classes) {
  const int64_t width = options.channels;
  const double deviation = 1 / std::sqrt(9 * static_cast<double>(width));
  level_6_ = add_layer(store, "backbone.fpn.extra_blocks.p6", {width, width, 3, 3}, deviation);
  level_7_ = add_layer(store, "backbone.fpn.extra_blocks.p7", {width, width, 3, 3}, deviation);
  class_tower_ = add_tower(store, head_prefix + "cls_tower", width, width, options.tower_depth, true);
  box_tower_ = add_tower(store, head_prefix + "bbox_tower", width, width, options.tower_depth, true);
  logits_ = add_class_layer(store, head_prefix + "cls_logits", {classes, width, 3, 3}, 0.01);
  distances_ = add_layer(store, head_prefix + "bbox_pred", {4, width, 3, 3}, 0.01);
  distances_.bias->mean = 4;  // well inside the ReLU, and of the size that a level predicts
  centreness_ = add_layer(store, head_prefix + "ctrness", {1, width, 3, 3}, 0.01);
  for (int level = 0; level < level_count; ++level) {
    const std::string name = fmt::format("{}scales.{}.scale", head_prefix, level);
    scales_.push_back(store.add({.name = name, .shape = {1}, .role = Role::undecayed, .mean = 1}));
  }
}

BoxHead::Outputs BoxHead::operator()(const Pyramid& pyramid, const Execution& execution) const {
  const Kernels kernels = execution.kernels;
  std::vector<Tensor> levels = pyramid.levels;
  levels.push_back(conv2d(levels.back(), level_6_.plain(), 2, kernels));
  levels.push_back(conv2d(levels.back().relu(), level_7_.plain(), 2, kernels));
  const Fused both{.weight = at::cat({distances_.weight->value, centreness_.weight->value}),
                   .bias = at::cat({distances_.bias->value, centreness_.bias->value})};
  std::vector<Tensor> logits, distances, centreness, features;
  for (size_t level = 0; level < levels.size(); ++level) {
    logits.push_back(conv2d(run_tower(class_tower_, levels[level], execution), logits_.plain(), 1, kernels));
    features.push_back(run_tower(box_tower_, levels[level], execution));
    const auto parts = conv2d(features.back(), both, 1, kernels).split(4, 1);
    distances.push_back((parts[0] * scales_[level]->value).relu());
    centreness.push_back(parts[1]);
  }
  return {by_cell(logits), by_cell(distances), by_cell(centreness).squeeze(2), features};
}

std::vector<LossTerm> box_losses(const BoxHead::Outputs& outputs, std::span<const CondInstTargets* const> targets) {
  std::vector<int64_t> labels, rows;
  std::vector<float> distances, centreness;
  for (const CondInstTargets* own : targets) {
    for (const Positive& positive : own->positives) {
      rows.push_back(std::ssize(labels) + positive.cell);
      distances.insert(distances.end(), positive.distances.begin(), positive.distances.end());
      centreness.push_back(positive.centreness);
    }
    labels.insert(labels.end(), own->labels.begin(), own->labels.end());
  }
  // Spare positives, which count for nothing, give most steps the same shapes.
  const int64_t padded = kernels::round_up(std::max<int64_t>(std::ssize(rows), 1), 256 * std::ssize(targets));
  std::vector<float> is_real(rows.size(), 1);
  rows.resize(padded);
  distances.resize(4 * padded, 1);
  centreness.resize(padded);
  is_real.resize(padded);
  const Device device = outputs.logits.device();
  const Tensor positives = upload(rows, device);
  const Tensor wanted = upload(centreness, device);
  const Tensor focal = focal_loss(outputs.logits, upload(labels, device, {std::ssize(targets), -1}));
  const Tensor overlaps = generalised_iou(outputs.distances.flatten(0, 1).index_select(0, positives),
                                          upload(distances, device, {std::ssize(rows), 4}));
  const Tensor entropy = at::binary_cross_entropy_with_logits(outputs.centreness.flatten().index_select(0, positives),
                                                              wanted, upload(is_real, device), {}, at::Reduction::Sum);
  const Targets& batch = *targets[0];
  const double per_positive = batch.batch_images / std::max(batch.batch_counts.at(0), 1.0);
  return {{"class", focal * per_positive},
          {"box", ((1 - overlaps) * wanted).sum() * (batch.batch_images / std::max(batch.batch_counts.at(1), 1e-6))},
          {"centreness", entropy * per_positive}};
}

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
