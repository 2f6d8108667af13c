#include "lanner/export/prologue.h"

namespace lanner::exporting {
namespace {

/// Each of these two gives float RGB [3, H, W].
Value standard_image(Graph& graph) {
  graph.input = {"image", graph.add("", {}), at::kByte, {"height", "width", 3}};
  return graph.transpose(graph.cast(graph.input.value, at::kFloat), {2, 0, 1});
}

/// The padding is exactly zero, which no 8-bit value less the mean is, so it can be cut off again.
Value epd_image(Graph& graph) {
  graph.input = {"image", graph.add("", {}), at::kFloat, {3, "height", "width"}};
  const Value input = graph.input.value;
  const Value magnitudes = graph.reduce("ReduceMax", graph.add("Abs", {input}), {0});
  const auto used_lines = [&](int64_t across) {
    const Value from_here =
        graph.add("CumSum", {graph.reduce("ReduceMax", magnitudes, {across}), graph.integer(0)}, {{"reverse", 1}});
    return graph.add("ReduceSum", {graph.cast(graph.add("Greater", {from_here, graph.number(0)}), at::kFloat)});
  };
  const Value padded = graph.cast(graph.add("Shape", {magnitudes}), at::kFloat);
  const Value least = graph.add("Max", {graph.add("Sub", {padded, graph.number(epd::side_multiple - 1)}), graph.number(1)});
  const Value sides = graph.add("Max", {graph.concat({used_lines(1), used_lines(0)}), least});
  const Value image = graph.add("Slice", {input, graph.ints({0, 0}), graph.cast(sides, at::kLong), graph.ints({1, 2})});
  const Value mean = graph.constant(upload(std::vector(epd::bgr_mean.begin(), epd::bgr_mean.end()), at::kCPU, {3, 1, 1}));
  return graph.gather(graph.add("Add", {image, mean}), 0, graph.ints({2, 1, 0}));
}

/// Bilinear sampling would skip pixels when it shrinks by two or more, so each result is a mean of several samples.
/// extent: [2], the height and width to reach; scale: [1]. Gives [1, 3, h, w].
Value resized_image(Graph& graph, Value image, Value extent, Value scale) {
  const Value samples = graph.add("Max", {graph.add("Floor", {graph.add("Div", {graph.number(1.001), scale})}), graph.number(1)});
  const auto shape_of = [&](std::vector<Value> rest) {
    rest.insert(rest.begin(), graph.floats({1, 3}));
    return graph.cast(graph.concat(rest), at::kLong);
  };
  const Value fine = graph.add(
      "Resize", {graph.unsqueeze(image, 0), graph.floats({}), graph.floats({}), shape_of({graph.add("Mul", {extent, samples})})},
      {{"mode", "linear"}});
  const Value blocks = graph.add("Reshape", {fine, shape_of({graph.slice(extent, 0, 0, 1), samples, graph.slice(extent, 0, 1, 2), samples})});
  return graph.add("Round", {graph.reduce("ReduceMean", blocks, {3, 5})});
}

}  // namespace

Prologue add_prologue(Graph& graph, Profile profile, SizeRule rule) {
  const Value image = profile == Profile::epd ? epd_image(graph) : standard_image(graph);
  // Pairs are a height and a width.
  const Value sides = graph.cast(graph.slice(graph.add("Shape", {image}), 0, 1, 3), at::kFloat);
  const auto scale_to = [&](int limit, const char* of) { return graph.add("Div", {graph.number(limit), graph.add(of, {sides})}); };
  const Value scale = graph.add("Min", {scale_to(rule.short_side, "ReduceMin"), scale_to(rule.long_side, "ReduceMax")});
  const Value rounded = graph.add("Floor", {graph.add("Add", {graph.add("Mul", {sides, scale}), graph.number(0.5001)})});
  const Value extent = graph.add("Max", {rounded, graph.number(1)});

  std::vector<float> canvases;
  for (const Size canvas : shared_canvases(rule)) {
    canvases.insert(canvases.end(), {static_cast<float>(canvas.height), static_cast<float>(canvas.width)});
  }
  const Value room = graph.add("Sub", {graph.constant(upload(canvases, at::kCPU, {-1, 2})), extent});
  const Value too_small = graph.cast(graph.add("Less", {graph.reduce("ReduceMin", room, {1}), graph.number(0)}), at::kFloat);
  const Value number = graph.add("ArgMin", {too_small}, {{"axis", 0}, {"keepdims", 0}});
  const Value pads = graph.concat({graph.ints(Ints(6, 0)), graph.cast(graph.gather(room, 0, number), at::kLong)});
  const Value pixels = graph.add("Pad", {resized_image(graph, image, extent, scale), pads});

  const auto for_box = [&](Value pair) { return graph.gather(pair, 0, graph.ints({1, 0, 1, 0})); };
  return {graph.transpose(pixels, {0, 2, 3, 1}), graph.unsqueeze(graph.gather(extent, 0, graph.ints({1, 0})), 0), number,
          for_box(sides), for_box(graph.add("Div", {sides, extent}))};
}

}  // namespace lanner::exporting
