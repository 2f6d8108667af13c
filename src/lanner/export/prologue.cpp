#include "lanner/export/prologue.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/logspace.h>

#include "lanner/imaging/stretch.h"

namespace lanner::exporting {
namespace {

Value larger(Graph& graph, Value value, double least) { return graph.add("Max", {value, graph.number(least)}); }

/// value x factor + shift
Value affine(Graph& graph, Value value, double factor, double shift = 0) {
  return graph.add("Add", {graph.add("Mul", {value, graph.number(factor)}), graph.number(shift)});
}

/// One of a pair, with no dimensions.
Value item(Graph& graph, Value pair, int64_t index) { return graph.gather(pair, 0, graph.integer(index)); }

/// 0, 1, 2 ... as floats.
Value counting(Graph& graph, Value count) { return graph.add("Range", {graph.number(0), count, graph.number(1)}); }

/// Each of these two gives float RGB [H, W, 3].
Value standard_image(Graph& graph) {
  graph.input = {"image", graph.add("", {}), at::kByte, {"height", "width", 3}};
  return graph.cast(graph.input.value, at::kFloat);
}

/// The padding is exactly zero, which no 8-bit value less the mean is, so it can be cut off again.
Value epd_image(Graph& graph) {
  graph.input = {"image", graph.add("", {}), at::kFloat, {3, "height", "width"}};
  const Value input = graph.input.value;
  const Value magnitudes = graph.reduce("ReduceMax", graph.add("Abs", {input}), {0});
  const Value padded = graph.cast(graph.add("Shape", {magnitudes}), at::kFloat);
  const auto used_lines = [&](int64_t axis) {
    const Value is_used = graph.add("Greater", {graph.reduce("ReduceMax", magnitudes, {1 - axis}), graph.number(0)});
    const Value numbers = affine(graph, counting(graph, item(graph, padded, axis)), 1, 1);
    return graph.add("ReduceMax", {graph.add("Mul", {graph.cast(is_used, at::kFloat), numbers})});
  };
  const Value least = larger(graph, affine(graph, padded, 1, 1 - epd::side_multiple), 1);
  const Value sides = graph.add("Max", {graph.concat({used_lines(0), used_lines(1)}), least});
  const Value image = graph.add("Slice", {input, graph.ints({0, 0}), graph.cast(sides, at::kLong), graph.ints({1, 2})});
  const Value mean =
      graph.constant(upload(std::vector(epd::bgr_mean.begin(), epd::bgr_mean.end()), at::kCPU, {3, 1, 1}));
  return graph.transpose(graph.gather(graph.add("Add", {image, mean}), 0, graph.ints({2, 1, 0})), {1, 2, 0});
}

/// Means over squares of `factor` pixels a side, which is close to how a JPEG is reduced while it is decoded.
Value block_means(Graph& graph, Value image, Value sides, Value blocks, Value factor) {
  const Value excess = graph.add("Sub", {graph.add("Mul", {blocks, factor}), sides});
  const Value pads = graph.concat({graph.ints({0, 0, 0}), graph.cast(excess, at::kLong), graph.ints({0})});
  const Value shape =
      graph.concat({graph.slice(blocks, 0, 0, 1), factor, graph.slice(blocks, 0, 1, 2), factor, graph.floats({3})});
  const Value whole = graph.add("Pad", {image, pads}, {{"mode", "edge"}});
  return graph.reduce("ReduceMean", graph.add("Reshape", {whole, graph.cast(shape, at::kLong)}), {1, 3});
}

struct Nodes {
  Graph& graph;

  Value add(std::vector<Value> pair) const { return graph.add("Add", std::move(pair)); }
  Value round(Value value) const { return graph.add("Round", {value}); }
  Value floor(Value value) const { return graph.add("Floor", {value}); }
  Value affine(Value value, double factor, double shift) const {
    return exporting::affine(graph, value, factor, shift);
  }
};

/// Bilinear samples along one axis, `step` pixels apart. Their places are rounded as OpenCV's warp rounds them, to a
/// thirty-second of a pixel. With Resize, one pixel in fifteen would differ by one, and that shows in AP.
Value sampled_along(Graph& graph, Value image, int64_t axis, Value step, Value count, Value pixels) {
  const Value strides = affine(graph, graph.add("Mul", {counting(graph, count), step}), 1024);
  const Value start = affine(graph, step, 512, -512);
  const Value places =
      larger(graph, affine(graph, warp_position(Nodes{graph}, strides, start, axis == 1), 1.0 / 32), 0);
  const Value before = graph.add("Floor", {places});
  const auto lines = [&](Value numbers) {
    return graph.gather(image, axis, graph.cast(graph.add("Min", {numbers, affine(graph, pixels, 1, -1)}), at::kLong));
  };
  const Value first = lines(before);
  const Value shares = graph.reshape(graph.add("Sub", {places, before}), axis == 0 ? Ints{-1, 1, 1} : Ints{1, -1, 1});
  return graph.add("Add",
                   {first, graph.add("Mul", {graph.add("Sub", {lines(affine(graph, before, 1, 1)), first}), shares})});
}

/// sides, extent: [2], the height and width that it has and is to have; scale: [1].
Value resized_image(Graph& graph, Value image, Value sides, Value extent, Value scale) {
  // The greatest power of two that leaves enough pixels.
  const Value powers = graph.constant(at::logspace(0, 15, 16, 2, at::kFloat));
  const Value suits = graph.add("Less", {graph.add("Mul", {powers, scale}), graph.number(1.000007)});
  const Value factor =
      larger(graph, graph.add("ReduceMax", {graph.add("Mul", {graph.cast(suits, at::kFloat), powers})}), 1);
  const Value blocks = graph.add("Ceil", {graph.add("Div", {sides, factor})});
  const Value steps = graph.add("Div", {sides, graph.add("Mul", {extent, factor})});
  image = block_means(graph, image, sides, blocks, factor);
  for (const int64_t axis : {0, 1}) {
    image = sampled_along(graph, image, axis, item(graph, steps, axis), item(graph, extent, axis),
                          item(graph, blocks, axis));
  }
  return graph.add("Floor", {graph.add("Add", {image, graph.number(0.5)})});
}

}  // namespace

Prologue add_prologue(Graph& graph, Profile profile, SizeRule rule) {
  const Value image = profile == Profile::epd ? epd_image(graph) : standard_image(graph);
  // Pairs are a height and a width.
  const Value sides = graph.cast(graph.slice(graph.add("Shape", {image}), 0, 0, 2), at::kFloat);
  const auto scale_to = [&](int limit, const char* of) {
    // In this order, since OpenVINO swaps the operands of a division that follows a reduction.
    return graph.add(of, {graph.add("Div", {graph.number(limit), sides})});
  };
  Value scale, extent;
  if (rule.resize == Resize::stretch) {
    const Size canvas = resized({}, rule);
    extent = graph.floats({static_cast<float>(canvas.height), static_cast<float>(canvas.width)});
    scale = graph.add("ReduceMax", {graph.add("Div", {extent, sides})});
  } else {
    scale = graph.add("Min", {scale_to(rule.short_side, "ReduceMax"), scale_to(rule.long_side, "ReduceMin")});
    extent = larger(graph, graph.add("Floor", {affine(graph, graph.add("Mul", {sides, scale}), 1, 0.5001)}), 1);
  }

  std::vector<float> canvases;
  for (const Size canvas : shared_canvases(rule)) {
    canvases.insert(canvases.end(), {static_cast<float>(canvas.height), static_cast<float>(canvas.width)});
  }
  const Value room = graph.add("Sub", {graph.constant(upload(canvases, at::kCPU, {-1, 2})), extent});
  const Value too_small =
      graph.cast(graph.add("Less", {graph.reduce("ReduceMin", room, {1}), graph.number(0)}), at::kFloat);
  // With no two alike, since runtimes differ in which of those they take.
  const Value places = graph.constant(at::linspace(0, 0.5, std::ssize(canvases) / 2, at::kFloat));
  const Value number = graph.add("ArgMin", {graph.add("Add", {too_small, places})}, {{"axis", 0}, {"keepdims", 0}});
  const Value pads =
      graph.concat({graph.ints({0, 0, 0}), graph.cast(graph.gather(room, 0, number), at::kLong), graph.ints({0})});
  const Value pixels = graph.add("Pad", {resized_image(graph, image, sides, extent, scale), pads});

  const auto for_box = [&](Value pair) { return graph.gather(pair, 0, graph.ints({1, 0, 1, 0})); };
  return {graph.unsqueeze(pixels, 0), graph.unsqueeze(graph.gather(extent, 0, graph.ints({1, 0})), 0), number,
          for_box(sides), for_box(graph.add("Div", {sides, extent}))};
}

std::pair<Value, std::optional<Value>> add_fixed_prologue(Graph& graph, const ExportForm& form, Resize resize) {
  const auto [width, height] = form.canvas;
  graph.input = {"images", graph.add("", {}), at::kFloat, {form.batch, 3, height, width}};
  const Value input = graph.input.value;
  if (resize == Resize::stretch) return {graph.transpose(input, {0, 2, 3, 1}), std::nullopt};

  // A picture ends at its last line that is not all padding. The model was trained with black beyond that.
  const Value gaps =
      graph.reduce("ReduceMax", graph.add("Abs", {graph.add("Sub", {input, graph.number(fixed_padding)})}), {1});
  const auto along = [&](int64_t other_axis, int64_t side, const Ints& shape) {
    const Value numbers = graph.constant(at::arange(1, side + 1, at::kFloat).unsqueeze(0));
    const Value is_used = graph.add("Greater", {graph.reduce("ReduceMax", gaps, {other_axis}), graph.number(0.25)});
    const Value last =
        graph.add("ReduceMax", {graph.add("Mul", {graph.cast(is_used, at::kFloat), numbers})}, {{"axes", Ints{1}}});
    const Value covered = graph.cast(graph.add("Not", {graph.add("Greater", {numbers, last})}), at::kFloat);
    return std::pair{larger(graph, last, 1), graph.reshape(covered, shape)};
  };
  const auto [across, columns] = along(1, width, {form.batch, 1, 1, width});
  const auto [down, rows] = along(2, height, {form.batch, 1, height, 1});
  return {graph.transpose(graph.add("Mul", {graph.add("Mul", {input, columns}), rows}), {0, 2, 3, 1}),
          graph.concat({across, down}, 1)};
}

}  // namespace lanner::exporting
