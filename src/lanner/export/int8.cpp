#include <ATen/ops/cat.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>

#include <set>

#include "lanner/export/precision.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::exporting {
namespace {

/// How a layer's input is rounded: (x - centre) / spread, in whole steps.
struct InputGrid {
  double step = 0;
  bool is_signed = true;
  Tensor centre;  ///< these two are by channel, and only for a fully connected layer
  Tensor spread;
};

/// A layer's weight for such an input, and what is lost.
struct RoundedLayer {
  Tensor bytes;
  Tensor steps;  ///< by output
  Tensor bias;
  double noise = 0;  ///< the expected square of an output's error, over its variance
};

/// [out, in] or [out, in, k, k] -> [out, in, taps]
Tensor by_channel(const Tensor& weight) { return weight.reshape({weight.size(0), weight.size(1), -1}); }

/// Whole numbers near `weight`, which is [out, in, taps]. Neighbouring pixels are alike, so the errors of a kernel's
/// taps add up. The taps that lie nearest to halfway are therefore rounded the other way, until their sum is right.
Tensor whole_kernels(const Tensor& weight) {
  const Tensor nearest = weight.round();
  const Tensor errors = weight - nearest;
  const Tensor lack = errors.sum(2, true).round();
  const Tensor ranks = (-errors * lack.sign()).argsort().argsort();
  return nearest + lack.sign() * (ranks < lack.abs());
}

class Int8Layers {
 public:
  Int8Layers(const Graph& graph, const Calibration& calibration, bool signed_only)
      : graph_(graph), calibration_(calibration) {
    const std::set<int> last = last_layers();
    std::map<int, std::vector<int>> by_input;
    for (const auto& [node, ranges] : calibration) {
      const Node& layer = graph.nodes[node];
      // A transposed convolution, and one on pixels, gains little and loses much. A depthwise one gains little itself,
      // but in floats it would keep its neighbours from passing bytes to each other.
      if (layer.type != "ConvTranspose" && ranges.mean.numel() >= 16 && !last.contains(node))
        by_input[layer.inputs[0].node].push_back(node);
    }
    for (const auto& [input, readers] : by_input) {
      const InputGrid& grid = grids[input] =
          graph.nodes[readers[0]].type == "Gemm" ? balanced_grid(readers) : plain_grid(readers[0], signed_only);
      for (const int node : readers) layers[node] = rounded(node, grid);
    }
    leave_the_noisiest();
  }

  std::map<int, InputGrid> grids;  ///< by the node that gives the input
  std::map<int, RoundedLayer> layers;

 private:
  const Tensor& weight_of(int node) const { return graph_.nodes[graph_.nodes[node].inputs[1].node].constant; }

  /// Those whose results become boxes, scores or masks with no other layer between.
  std::set<int> last_layers() const {
    std::set<int> reached, last;
    for (const Port& output : graph_.outputs) reached.insert(output.value.node);
    while (!reached.empty()) {
      const int node = reached.extract(std::prev(reached.end())).value();
      if (is_layer(graph_.nodes[node])) {
        last.insert(node);
        continue;
      }
      for (const Value input : graph_.nodes[node].inputs) reached.insert(input.node);
    }
    return last;
  }

  /// It ends at the peak of a typical image, since one rare value must not coarsen all the others.
  InputGrid plain_grid(int node, bool signed_only) const {
    const LayerRanges& ranges = calibration_.at(node);
    std::vector<float> peaks = ranges.peaks;
    std::ranges::sort(peaks);
    const bool is_signed = signed_only || ranges.low.min().item<float>() < 0;
    return {std::max(1e-12, peaks[peaks.size() * 3 / 4] / (is_signed ? 127.0 : 255.0)), is_signed};
  }

  /// A transformer's channels differ a hundredfold in range. A part of that moves into the weights, which bear it
  /// better.
  InputGrid balanced_grid(const std::vector<int>& readers) const {
    const LayerRanges& ranges = calibration_.at(readers[0]);
    std::vector<Tensor> weights;
    for (const int node : readers) weights.push_back(weight_of(node).abs());
    const Tensor heaviest = at::cat(weights).amax(0).clamp_min(1e-8);
    Tensor reach = (ranges.high - ranges.low) / 2;
    // A channel that these images hardly used may yet be used by others.
    reach = reach.clamp_min(std::max(1e-8, reach.mean().item<double>() / 4));
    std::pair<double, InputGrid> best{INFINITY, {}};
    for (const double share : {0.35, 0.5, 0.65, 0.8}) {
      InputGrid grid{.centre = (ranges.high + ranges.low) / 2, .spread = reach.pow(share) / heaviest.pow(1 - share)};
      grid.step = (reach / grid.spread).max().item<double>() / 127;
      double noise = 0;
      for (const int node : readers) noise += rounded(node, grid).noise;
      if (!(noise >= best.first)) best = {noise, grid};
    }
    return best.second;
  }

  RoundedLayer rounded(int node, const InputGrid& grid) const {
    const LayerRanges& ranges = calibration_.at(node);
    const Node& layer = graph_.nodes[node];
    const Tensor given = by_channel(weight_of(node));
    Tensor weight = given;
    Tensor mean = ranges.mean;
    Tensor variance = (ranges.mean_square - mean.square()).clamp_min(0);
    if (grid.spread.defined()) {
      weight = weight * grid.spread.view({1, -1, 1});
      mean = (mean - grid.centre) / grid.spread;
      variance = variance / grid.spread.square();
    }
    // In seven bits, since a processor without VNNI adds pairs of products in 16, where more would saturate.
    const Tensor steps = (weight.abs().amax({1, 2}, true) / kernels::greatest_byte_weight).clamp_min(1e-12);
    const Tensor whole = whole_kernels(weight / steps);
    const Tensor kept = whole * steps;
    // The bias makes up for whatever would move an output's mean.
    const auto over_inputs = [](const Tensor& rows, const Tensor& inputs) {
      return rows.size(1) == inputs.size(0) ? rows.mv(inputs) : rows.squeeze(1) * inputs;
    };
    Tensor bias = over_inputs(given.sum(2), ranges.mean) - over_inputs(kept.sum(2), mean);
    if (layer.inputs.size() > 2) bias = bias + graph_.nodes[layer.inputs[2].node].constant;
    const Tensor errors = over_inputs((kept - weight).square().sum(2), variance) +
                          kept.square().sum({1, 2}) * (grid.step * grid.step / 12);
    return {whole.to(at::kChar).reshape(weight_of(node).sizes()), steps.flatten(), bias,
            errors.mean().item<double>() / std::max(ranges.output_variance, 1e-20)};
  }

  /// Those that lose most for their size stay in floats, while the file stays near a third of its size.
  void leave_the_noisiest() {
    constexpr double least_noise = 1e-3;
    constexpr double float_share = 0.2;
    double room = 0;
    std::vector<int> noisy;
    for (const auto& [node, ranges] : calibration_) {
      room += static_cast<double>(weight_of(node).numel()) * (layers.contains(node) ? float_share : float_share - 1);
      if (layers.contains(node) && layers.at(node).noise > least_noise) noisy.push_back(node);
    }
    std::ranges::stable_sort(noisy, std::greater(), [&](int node) { return layers.at(node).noise; });
    for (const int node : noisy) {
      const auto size = static_cast<double>(weight_of(node).numel());
      if (size > room) continue;
      room -= size;
      layers.erase(node);
    }
  }

  const Graph& graph_;
  const Calibration& calibration_;
};

Value on_grid(Graph& graph, Value value, const InputGrid& grid) {
  if (grid.spread.defined())
    value = graph.add("Add", {graph.add("Mul", {value, graph.constant(1 / grid.spread)}),
                              graph.constant(-grid.centre / grid.spread)});
  const Value step = graph.number(grid.step);
  const Value zero = graph.constant(at::scalar_tensor(0, grid.is_signed ? at::kChar : at::kByte));
  return graph.add("DequantizeLinear", {graph.add("QuantizeLinear", {value, step, zero}), step, zero});
}

}  // namespace

Reduced in_int8(const Graph& graph, const Calibration& calibration, bool signed_only) {
  const Int8Layers chosen(graph, calibration, signed_only);
  std::map<int, Value> inputs;
  const auto rewrite = [&](Graph& result, Node node, int index) {
    if (!chosen.layers.contains(index)) return result.add(std::move(node));
    const RoundedLayer& layer = chosen.layers.at(index);
    const int from = graph.nodes[index].inputs[0].node;
    if (!inputs.contains(from)) inputs[from] = on_grid(result, node.inputs[0], chosen.grids.at(from));
    const Value weight = result.add("DequantizeLinear",
                                    {result.constant(layer.bytes), result.constant(layer.steps),
                                     result.constant(at::zeros(layer.steps.sizes(), at::kChar))},
                                    {{"axis", 0}});
    node.inputs = {inputs.at(from), weight};
    // ONNX Runtime would compute a Gemm that has a float bias in floats.
    if (node.type == "Gemm") return result.add("Add", {result.add(std::move(node)), result.constant(layer.bias)});
    node.inputs.push_back(result.constant(layer.bias));
    return result.add(std::move(node));
  };
  return {rewritten(graph, rewrite), std::ssize(calibration), std::ssize(calibration) - std::ssize(chosen.layers)};
}

}  // namespace lanner::exporting
