#include "lanner/models/families/quick/network.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <cmath>

#include "lanner/models/families/quick/angles.h"
#include "lanner/ops/deployed_weights.h"
#include "lanner/ops/roi_align.h"
#include "lanner/ops/transformer.h"

namespace lanner::quick {
namespace {

constexpr double norm_epsilon = 1e-5;
constexpr int64_t refiner_bins = 7;
constexpr int64_t refiner_width = 128;
constexpr int64_t edge_width = 16;
constexpr int64_t edge_places = 6;  ///< across a strip
constexpr int64_t mask_width = 32;
constexpr double sketch_gain = 4;  ///< so that a sketch is sharp within a short run

Layer upsampling_layer(Parameters& store, const std::string& name, int64_t in, int64_t out) {
  return {store.add({.name = name + ".weight",
                     .shape = {in, out, 2, 2},
                     .deviation = 1 / std::sqrt(3.0 * static_cast<double>(in))}),
          store.add({.name = name + ".bias", .shape = {out}, .role = Role::undecayed})};
}

/// Pools parts [N, R x P, 4] of the refiner's boxes from a map of stride 8.
using PoolParts = std::function<Tensor(const Tensor& map, const Tensor& parts, int64_t bins)>;

/// The most that the map shows anywhere along each side of a box, at each place across a strip that reaches so far to
/// either hand. boxes: [N, R, 4]; reach: [N, R, 2] -> [N x R, 4, edge_places, edge_width].
Tensor edge_profiles(const Tensor& map, const Tensor& boxes, const Tensor& reach, const PoolParts& pool) {
  const auto sides = boxes.split(1, 2);
  const Tensor both = at::cat({reach, reach}, 2);
  const auto low = (boxes - both).split(1, 2);
  const auto high = (boxes + both).split(1, 2);
  const auto along = [&](int64_t axis, at::TensorList two_strips) {
    const Tensor strips = at::cat(two_strips, 2).view({boxes.size(0), -1, 4});
    return pool(map, strips, edge_places).movedim(1, -1).amax(axis);
  };
  return at::stack({along(1, {low[0], sides[1], high[0], sides[3], low[2], sides[1], high[2], sides[3]}),
                    along(2, {sides[0], low[1], sides[2], high[1], sides[0], low[3], sides[2], high[3]})},
                   1)
      .view({-1, 4, edge_places, edge_width});
}

/// Where each side's edge is expected, from -1 to 1 across its strip. A side's own channel gives the evidence for each
/// place, and a guess, in places from the middle, gives the prior. guesses: [N x R, 4].
Tensor expected_edges(const Tensor& profiles, const Tensor& guesses) {
  constexpr float evidence_gain = 3;
  std::vector<float> own_channels(4 * edge_width), places;
  for (int64_t side = 0; side < 4; ++side) own_channels[side * edge_width + side] = evidence_gain;
  for (int64_t place = 0; place < edge_places; ++place)
    places.push_back(static_cast<float>(2 * place + 1 - edge_places) / 2);
  const Tensor centres = upload(places, profiles.device());
  const Tensor evidence =
      (profiles.to(at::kFloat) * upload(own_channels, profiles.device(), {4, 1, edge_width})).sum(3);
  const Tensor logits = evidence - (guesses.unsqueeze(2) - centres).square() * 0.5;
  return (logits.softmax(2) * centres).sum(2) * (2.0 / edge_places);
}

}  // namespace

BatchNormConv head_unit(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                        int64_t stride) {
  return {store,
          {.conv_name = fmt::format("head.{}.conv", name),
           .norm_name = fmt::format("head.{}.bn", name),
           .in = in,
           .out = out,
           .kernel = kernel,
           .stride = stride,
           .deviation = 1 / std::sqrt(3.0 * static_cast<double>(in * kernel * kernel))},
          norm_epsilon};
}

/// RoIAlign's first form never waits for a device, and takes a cell's centre for the
/// cell's corner, so the boxes move by half a cell.
Tensor pooled(const Tensor& map, int level, const Tensor& boxes, int64_t bins, Kernels kernels) {
  const Tensor only_level = at::zeros({boxes.size(0), boxes.size(1)}, boxes.options().dtype(at::kLong));
  return roi_align({{map}, level}, boxes - (1 << (level - 1)), only_level, bins, kernels);
}

Tensor doubled(const Tensor& map, const Tensor& finer) {
  return at::upsample_nearest2d(map, {2 * map.size(2), 2 * map.size(3)})
      .narrow(2, 0, finer.size(2))
      .narrow(3, 0, finer.size(3));
}

DenseHead::DenseHead(Parameters& store, int64_t width, int64_t classes, bool crossing, bool edges, bool oriented)
    : mix_16_(head_unit(store, "mix_16", width, width)),
      mix_8_(head_unit(store, "mix_8", width / 2, width / 2)),
      up_8_(upsampling_layer(store, "head.up_8", width, width / 2)) {
  for (const int stride : {32, 64}) {
    const auto layer = [&](const char* name, int64_t step) {
      return head_unit(store, fmt::format("{}_{}", name, stride), width, width, 3, step);
    };
    descents_.push_back({layer("down", 2), layer("mix", 1), layer("back", 1)});
  }
  for (int level = 0; level < level_count; ++level) {
    const int64_t own = level == 0 ? width / 2 : width;
    const std::string name = fmt::format("levels.{}", level);
    levels_.push_back({head_unit(store, name + ".tower", own, own),
                       add_class_layer(store, "head." + name + ".classes", {classes, own, 1, 1}, 0.01),
                       add_layer(store, "head." + name + ".sides", {4, own, 1, 1}, 0.01)});
    if (crossing) sketches_.push_back(add_layer(store, "sketch." + name, {sketch_cells, own, 1, 1}, 0.01));
    if (oriented) codes_.push_back(add_layer(store, "angles." + name, {code_size, own, 1, 1}, 0.01));
  }
  if (edges) edges_ = add_layer(store, "edges.map", {edge_width, width / 2, 3, 3});
}

DenseOutputs DenseHead::operator()(const HeadInputs& inputs, Pass pass) const {
  const auto mixed = [&](const BatchNormConv& layer, const Tensor& map) { return map + layer(map, true, pass); };
  std::vector maps{mixed(mix_16_, inputs.at_16)};
  for (const Descent& descent : descents_) {
    const Tensor halved = descent.down(maps.back(), true, pass);
    maps.push_back(mixed(descent.mix, maps.size() == 1 && inputs.at_32.defined() ? halved + inputs.at_32 : halved));
  }
  for (size_t index = descents_.size(); index-- > 0;)
    maps[index] = mixed(descents_[index].back, maps[index] + doubled(maps[index + 1], maps[index]));
  const Tensor p3 = mixed(mix_8_, transposed_conv2d(maps[0], up_8_.plain(), pass.kernels) + inputs.at_8);

  std::vector<Tensor> outputs, sketches, codes;
  for (const Tensor& map : {p3, maps[0], maps[1]}) {
    const auto& [tower, classes, sides] = levels_[outputs.size()];
    const Fused both = folded_once(&tower, [&] {
      return Fused{.weight = at::cat({sides.weight->value, classes.weight->value}),
                   .bias = at::cat({sides.bias->value, classes.bias->value})};
    });
    const Tensor top = tower(map, true, pass);
    if (!sketches_.empty()) sketches.push_back(conv2d(top, sketches_[outputs.size()].plain(), 1, pass.kernels));
    if (!codes_.empty()) codes.push_back(conv2d(top, codes_[outputs.size()].plain(), 1, pass.kernels));
    outputs.push_back(conv2d(top, both, 1, pass.kernels));
  }
  const Tensor cells = by_cell(outputs);
  const auto parts = cells.split_with_sizes({4, cells.size(2) - 4}, 2);
  return {parts[1].contiguous(),
          parts[0].contiguous().clamp_max(4).exp() * 2,
          {inputs.fine, p3, edges_ ? conv2d(p3, edges_->plain(), 1, pass.kernels) : Tensor(), maps[0]},
          sketches.empty() ? Tensor() : by_cell(sketches) * sketch_gain - 1.5,
          codes.empty() ? Tensor() : by_cell(codes)};
}

Refiner::Refiner(Parameters& store, int64_t width, bool edges, bool oriented) {
  for (const auto& shape :
       {std::vector{refiner_width, width / 2, refiner_bins, refiner_bins}, std::vector{refiner_width, refiner_width}}) {
    const std::string name = fmt::format("refiner.{}", hidden_.size());
    const auto add = [&](const char* part, double value) {
      return store.add({.name = name + part, .shape = {refiner_width}, .role = Role::undecayed, .mean = value});
    };
    hidden_.push_back({add_layer(store, name + ".linear", shape), {add(".norm.weight", 1), add(".norm.bias", 0)}});
  }
  output_ = add_layer(store, "refiner.output", {5, refiner_width});
  output_.weight->deviation = 0;
  if (edges) profiles_ = add_layer(store, "edges.profiles", {refiner_width, 4 * edge_places * edge_width});
  store.mark_optional("edges.", "search for edges");
  if (!oriented) return;
  from_codes_ = add_layer(store, "angles.from_codes", {refiner_width, code_size});
  turn_ = add_layer(store, "angles.turn", {1, refiner_width});
  turn_->weight->deviation = 0;
  store.mark_optional("angles.", "part for angles");
}

std::pair<Tensor, Tensor> Refiner::operator()(const Maps& maps, const Tensor& given, const Execution& execution) const {
  constexpr double context = 0.2;  // of a box's sides, around it
  constexpr double reach_share = 0.3;
  constexpr double least_reach = 4;  // pixels
  const Kernels kernels = execution.kernels;
  const Tensor boxes = turn_ ? given.narrow(2, 0, 4) : given;
  const PoolParts pool = [&](const Tensor& map, const Tensor& parts, int64_t bins) {
    return turn_ ? pooled_turned(map, 3, parts, given, bins, execution) : pooled(map, 3, parts, bins, kernels);
  };
  const Tensor sides = boxes.narrow(2, 2, 2) - boxes.narrow(2, 0, 2);
  const Tensor around = boxes + at::cat({sides.neg(), sides}, 2) * context;
  const Tensor reach = profiles_ ? (sides * reach_share).clamp_min(least_reach) : Tensor();
  const Tensor profiles = profiles_ ? edge_profiles(maps.edges, boxes, reach, pool) : Tensor();
  Tensor rows = pool(maps.coarse, around, refiner_bins);
  for (const auto& [layer, norm] : hidden_) {
    rows = linear(rows, layer.plain(), kernels).to(at::kFloat);
    if (profiles_ && &layer == &hidden_[0].layer)
      rows = rows + linear(profiles.flatten(1), profiles_->plain(), kernels).to(at::kFloat);
    // The features do not turn with the frame, so it is told how that lies.
    if (from_codes_ && &layer == &hidden_[0].layer)
      rows = rows + linear(codes_of(given).flatten(0, 1), from_codes_->plain(), kernels).to(at::kFloat);
    rows = token_norm(rows, {norm.weight->value, norm.bias->value}).relu();
  }
  const auto parts = linear(rows, output_.plain(), kernels).view({boxes.size(0), -1, 5}).split(4, 2);
  const Tensor moves =
      profiles_ ? expected_edges(profiles, parts[0].flatten(0, 1)).view(boxes.sizes()) * at::cat({reach, reach}, 2)
                : parts[0] * at::cat({sides, sides}, 2) * 0.1;
  if (!turn_) return {boxes + moves, parts[1].squeeze(2)};
  const auto before = as_oriented(given).split(2, 2);
  const auto ends = moves.split(2, 2);
  const Tensor turns = linear(rows, turn_->plain(), kernels).view(before[2].sizes()) * 0.1;
  return {as_turned_corners(at::cat({before[0] + turned_by((ends[0] + ends[1]) / 2, before[2]),
                                     before[1] + ends[1] - ends[0], before[2] + turns},
                                    2)),
          parts[1].squeeze(2)};
}

MaskHead::MaskHead(Parameters& store, int64_t width, bool crossing) {
  const auto convolution = [&](const std::string& name, int64_t in, int64_t out) {
    return add_layer(store, "mask_head." + name, {out, in, 3, 3}, std::sqrt(2.0 / static_cast<double>(9 * in)));
  };
  for (int index = 0; index < 3; ++index)
    tower_.push_back(convolution(fmt::format("tower.{}", index), index == 0 ? width / 2 : mask_width, mask_width));
  up_ = upsampling_layer(store, "mask_head.up", mask_width, fine_width);
  detail_ = convolution("detail", fine_width, fine_width);
  output_ = add_layer(store, "mask_head.output", {1, fine_width, 1, 1}, 0.01);
  store.mark_optional("mask_head.", "mask head");
  if (!crossing) return;
  sketch_gains_ = store.add({.name = "sketch.gains", .shape = {width / 2}, .role = Role::undecayed, .deviation = 2});
  store.mark_optional("sketch.", "part for crossing objects");
}

Tensor MaskHead::operator()(const Maps& maps, const Tensor& boxes, const Tensor& sketches, Kernels kernels) const {
  Tensor map = pooled(maps.coarse, 3, boxes, side / 2, kernels);
  if (sketches.defined()) {
    const Tensor sketch = doubled(sketches.view({-1, 1, sketch_side, sketch_side}), map);
    map = map + (sketch * sketch_gains_->value.view({-1, 1, 1})).to(map.scalar_type());
  }
  for (const Layer& layer : tower_) map = conv2d(map, layer.with_relu(), 1, kernels);
  map = transposed_conv2d(map, up_.plain(), kernels);
  map = conv2d(map + pooled(maps.fine, 2, boxes, side, kernels), detail_.with_relu(), 1, kernels);
  return conv2d(map, output_.plain(), 1, kernels).squeeze(1).to(at::kFloat);
}

}  // namespace lanner::quick
