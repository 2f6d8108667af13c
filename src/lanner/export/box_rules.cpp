#include "lanner/export/box_rules.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>

#include <cmath>

#include "lanner/ops/execution.h"
#include "lanner/ops/nms.h"

namespace lanner::exporting {
namespace {

/// The arguments of a call of `nms`.
struct Suppression {
  static constexpr double lowest = -1e4;  ///< below any score or logit, and within half precision

  explicit Suppression(const Call& call)
      : limit(call.shape()[1]),
        iou(call.arguments[3].toDouble()),
        floor(std::max(lowest, call.arguments[4].toDouble())),
        boxes(call.input()),
        groups(call.input(2)) {
    Graph& graph = call.graph;
    const Value sides = graph.add("Sub", {graph.slice(boxes, 2, 2, 4), graph.slice(boxes, 2, 0, 2)});
    const Value too_small =
        graph.add("Less", {graph.reduce("ReduceMin", sides, {2}), graph.number(call.arguments[5].toDouble())});
    scores = graph.add("Where", {too_small, graph.number(2 * lowest), call.input(1)});
  }

  int64_t limit;
  double iou;
  double floor;  ///< which a score must pass
  Value boxes;   ///< [N, M, 4]
  Value groups;  ///< int64 [N, M]
  Value scores;  ///< [N, M]: under the floor for a box that is too small
};

/// One pass serves all the groups, since each one's boxes are moved clear of the others'.
Value varying_nms(Graph& graph, const Suppression& given) {
  const auto extreme = [&](const char* type) { return graph.add(type, {given.boxes}, {{"axes", Ints{1, 2}}}); };
  const Value span = graph.add("Sub", {extreme("ReduceMax"), extreme("ReduceMin")});
  const Value apart = graph.add(
      "Add", {given.boxes, graph.add("Mul", {graph.unsqueeze(graph.cast(given.groups, at::kFloat), 2), span})});
  const Value chosen =
      graph.add("NonMaxSuppression",
                {graph.reshape(apart, {1, -1, 4}), graph.unsqueeze(given.scores, 1), graph.ints({given.limit}),
                 graph.floats({static_cast<float>(given.iou)}), graph.floats({static_cast<float>(given.floor)})});
  const Value padded = graph.concat({chosen, graph.constant(at::full({given.limit, 3}, -1, at::kLong))});
  return graph.unsqueeze(graph.gather(graph.slice(padded, 0, 0, given.limit), 1, graph.integer(2)), 0);
}

/// Sorted candidates, of which any two ranges can be compared.
class Overlaps {
 public:
  /// corners: [N, 4, n]; groups: int64 [N, 1, n].
  Overlaps(Graph& graph, Value corners, Value groups, double iou) : graph_(graph) {
    const Value scaled = graph.add("Mul", {corners, graph.number(length_scale)});
    for (int64_t i = 0; i < 4; ++i) rows_.push_back(graph.slice(scaled, 1, i, i + 1));
    const auto side = [&](size_t axis) { return graph.add("Sub", {rows_[axis + 2], rows_[axis]}); };
    // IoU passes a threshold t where the shared area passes t / (1 + t) of the two areas.
    rows_.push_back(graph.add("Mul", {graph.add("Mul", {side(0), side(1)}), graph.number(iou / (1 + iou))}));
    rows_.push_back(groups);
  }

  /// 1 where a box of the first range overlaps one of its group in the second too much, and else 0: [N, first's,
  /// second's].
  Value between(int64_t first, int64_t end, int64_t other_first, int64_t other_end) const {
    const auto pair = [&](const char* type, size_t row) {
      return graph_.add(type, {graph_.transpose(graph_.slice(rows_[row], 2, first, end), {0, 2, 1}),
                               graph_.slice(rows_[row], 2, other_first, other_end)});
    };
    const auto along = [&](size_t axis) { return graph_.add("Sub", {pair("Min", axis + 2), pair("Max", axis)}); };
    const Value shared = graph_.add("Mul", {graph_.add("Relu", {along(0)}), along(1)});
    return graph_.cast(graph_.add("And", {graph_.add("Greater", {shared, pair("Add", 4)}), pair("Equal", 5)}),
                       at::kFloat);
  }

 private:
  Graph& graph_;
  std::vector<Value> rows_;  ///< x1, y1, x2, y2, a share of the area and the group, each [N, 1, n]
};

/// [1, count] positive numbers that fall, and that fp16 tells apart, unlike whole numbers past 2,048.
Tensor falling_numbers(int64_t count) {
  const int64_t bits_of_one = at::Half(1).x;
  return at::arange(bits_of_one + count, bits_of_one, -1, at::kShort).view(at::kHalf).to(at::kFloat).unsqueeze(0);
}

/// Greedy suppression as matrix products, a block of candidates at a time. Within a block, each round settles one more
/// link of every chain of boxes that suppress each other.
Value fixed_nms(Graph& graph, const Suppression& given, int64_t images, int64_t boxes) {
  constexpr int64_t longest_block = 400;
  constexpr int rounds = 16;
  const int64_t count = std::min(boxes, fixed_candidates(given.limit));
  const Value scores = graph.add("TopK", {given.scores, graph.ints({count})}, {{"axis", 1}});
  const Value order{scores.node, 1};
  const Value for_corners = graph.add("Expand", {graph.unsqueeze(order, 1), graph.ints({images, 4, count})});
  const Overlaps overlaps(
      graph, graph.add("GatherElements", {graph.transpose(given.boxes, {0, 2, 1}), for_corners}, {{"axis", 2}}),
      graph.unsqueeze(graph.add("GatherElements", {given.groups, order}, {{"axis", 1}}), 1), given.iou);
  const Value usable =
      graph.unsqueeze(graph.cast(graph.add("Greater", {scores, graph.number(given.floor)}), at::kFloat), 1);
  const auto unless_hit = [&](Value candidates, Value alive, Value hits) {
    return graph.add("Relu", {graph.add("Sub", {candidates, graph.add("MatMul", {alive, hits})})});
  };
  const int64_t blocks = (count - 1) / longest_block + 1;
  Value kept;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = count * block / blocks;
    const int64_t end = count * (block + 1) / blocks;
    Value candidates = graph.slice(usable, 2, first, end);
    if (block > 0) candidates = unless_hit(candidates, kept, overlaps.between(0, first, first, end));
    const Tensor places = at::arange(end - first, at::kFloat);
    const Value is_earlier =
        graph.add("Less", {graph.constant(places.view({1, -1, 1})), graph.constant(places.view({1, 1, -1}))});
    const Value hits = graph.add("Mul", {overlaps.between(first, end, first, end), graph.cast(is_earlier, at::kFloat)});
    Value alive = candidates;
    for (int round = 0; round < rounds; ++round) alive = unless_hit(candidates, alive, hits);
    kept = block == 0 ? alive : graph.concat({kept, alive}, 2);
  }
  const Value countdown = graph.constant(falling_numbers(count));
  const int64_t rows = std::min(count, given.limit);
  const Value ranks = graph.add(
      "TopK", {graph.add("Mul", {graph.reshape(kept, {images, count}), countdown}), graph.ints({rows})}, {{"axis", 1}});
  const Value indices = graph.add("GatherElements", {order, {ranks.node, 1}}, {{"axis", 1}});
  const Value result = graph.add("Where", {graph.add("Greater", {ranks, graph.number(0)}), indices, graph.integer(-1)});
  return rows == given.limit
             ? result
             : graph.concat({result, graph.constant(at::full({images, given.limit - rows}, -1, at::kLong))}, 1);
}

/// The aligned form's regions in terms of the first form, which is all that opset 11 has. That form widens a region
/// to one cell, so a narrower one is widened here, about its middle.
Value shifted_regions(Graph& graph, Value boxes, double cell) {
  const Value low = graph.slice(boxes, 1, 0, 2);
  const Value sides = graph.add("Sub", {graph.slice(boxes, 1, 2, 4), low});
  const Value wide = graph.add("Max", {sides, graph.number(cell)});
  const Value excess = graph.add("Add", {graph.add("Sub", {wide, sides}), graph.number(cell)});
  const Value start = graph.add("Sub", {low, graph.add("Mul", {excess, graph.number(0.5)})});
  return graph.concat({start, graph.add("Add", {start, wide})}, 1);
}

/// regions: [R, 4]; images: int64 [R].
Value pooled_from(const Call& call, int64_t level, Value regions, Value images) {
  const double cell = std::ldexp(1.0, static_cast<int>(call.integer(1) + level));
  const bool aligned = call.arguments[5].toBool();
  return call.graph.add("RoiAlign",
                        {call.value(call.arguments[0].toTensorVector().at(level)),
                         aligned ? shifted_regions(call.graph, regions, cell) : regions, images},
                        {{"output_height", call.integer(4)},
                         {"output_width", call.integer(4)},
                         {"sampling_ratio", aligned ? 0 : 2},
                         {"spatial_scale", static_cast<float>(1 / cell)}});
}

/// Each level pools its own RoIs and a spare one, since some runtimes fail on none.
Value varying_roi_align(const Call& call, int64_t levels) {
  Graph& graph = call.graph;
  const int64_t rois = call.shape()[0];
  const Value boxes =
      graph.reshape(graph.concat({graph.reshape(call.input(2), {-1}), graph.floats({0, 0, 1, 1})}), {-1, 4});
  const Value level_indices = graph.reshape(call.input(3), {-1});
  std::vector<Value> pooled, orders;
  for (int64_t level = 0; level < levels; ++level) {
    const Value is_own = graph.add("Equal", {graph.concat({level_indices, graph.ints({level})}), graph.integer(level)});
    const Value own = orders.emplace_back(graph.reshape(graph.add("NonZero", {is_own}), {-1}));
    pooled.push_back(pooled_from(call, level, graph.gather(boxes, 0, own), graph.add("Mul", {own, graph.integer(0)})));
  }
  const Value places = graph.constant(at::arange(rois + levels, at::kLong));
  const Value place_of_roi = graph.add("ScatterElements", {places, graph.concat(orders), places});
  return graph.gather(graph.concat(pooled), 0, graph.slice(place_of_roi, 0, 0, rois));
}

/// Every level pools every RoI. Those of other levels shrink to a corner, where they cost little, and count for
/// nothing.
Value fixed_roi_align(const Call& call, int64_t levels) {
  Graph& graph = call.graph;
  const int64_t rois = call.shape()[0];
  const Value boxes = graph.reshape(call.input(2), {rois, 4});
  const Value images = graph.constant(at::arange(rois, at::kLong).div(call.tensor(2).size(1), "floor"));
  if (levels == 1) return pooled_from(call, 0, boxes, images);
  const Value level_indices = graph.reshape(call.input(3), {rois, 1});
  Value sum;
  for (int64_t level = 0; level < levels; ++level) {
    const Value is_own = graph.cast(graph.add("Equal", {level_indices, graph.integer(level)}), at::kFloat);
    const Value own = graph.add("Mul", {pooled_from(call, level, graph.add("Mul", {boxes, is_own}), images),
                                        graph.reshape(is_own, {rois, 1, 1, 1})});
    sum = level == 0 ? own : graph.add("Add", {sum, own});
  }
  return sum;
}

}  // namespace

int64_t fixed_candidates(int64_t limit) { return std::clamp<int64_t>(4 * limit, 1200, most_ranked); }

std::vector<Value> lower_nms(const Call& call) {
  const Suppression given(call);
  return {call.graph.has_fixed_shapes ? fixed_nms(call.graph, given, call.tensor(0).size(0), call.tensor(0).size(1))
                                      : varying_nms(call.graph, given)};
}

std::vector<Value> lower_roi_align(const Call& call) {
  const int64_t levels = std::ssize(call.arguments[0].toTensorVector());
  return {call.graph.has_fixed_shapes ? fixed_roi_align(call, levels) : varying_roi_align(call, levels)};
}

}  // namespace lanner::exporting
