#include "lanner/export/calibration.h"

#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "lanner/export/exporter.h"
#include "lanner/export/session.h"

namespace lanner::exporting {
namespace {

/// [4, channels]: each one's least value, greatest, mean and mean square. Only these leave the runtime, since all of a
/// large model's activations would take gigabytes.
Value channel_figures(Graph& graph, Value value, bool is_map) {
  const auto over_places = [&](const char* type, Value of) {
    return graph.unsqueeze(graph.reduce(type, is_map ? graph.reduce(type, of, {2, 3}) : of, {0}), 0);
  };
  return graph.concat({over_places("ReduceMin", value), over_places("ReduceMax", value),
                       over_places("ReduceMean", value), over_places("ReduceMean", graph.add("Mul", {value, value}))});
}

}  // namespace

bool is_layer(const Node& node) { return node.type == "Conv" || node.type == "ConvTranspose" || node.type == "Gemm"; }

Calibration calibrate(const Graph& graph, int64_t count, const std::function<Tensor(int64_t)>& input, int threads,
                      const Observer& observer) {
  Graph probe = graph;
  probe.outputs.clear();
  const std::vector<bool> used = used_nodes(graph);
  Calibration layers;
  for (int node = 0; node < std::ssize(used); ++node) {
    if (!used[node] || !is_layer(graph.nodes[node])) continue;
    layers[node];
    for (const auto& [side, value] : {std::pair{"in", graph.nodes[node].inputs[0]}, {"out", Value{node}}}) {
      const std::string name = fmt::format("{}_{}", side, node);
      probe.outputs.push_back(
          {name, channel_figures(probe, value, graph.nodes[node].type != "Gemm"), at::kFloat, {4, name}});
    }
  }
  const Session session(onnx_bytes(probe, graph.has_layer_norm ? layer_norm_opset : oldest_opset, {}), "the model",
                        threads);
  std::map<std::string, std::vector<Tensor>> runs;
  for (int64_t index = 0; index < count; ++index) {
    stop_if_asked(observer);
    observer.progress({"calibrating", static_cast<double>(index) / static_cast<double>(count)});
    for (const auto& [name, figures] : session.run(input(index))) runs[name].push_back(figures);
  }
  observer.progress({"calibrating", 1});
  for (auto& [node, ranges] : layers) {
    const auto in = at::stack(runs.at(fmt::format("in_{}", node))).unbind(1);
    const auto out = at::stack(runs.at(fmt::format("out_{}", node))).unbind(1);
    const Tensor peaks = at::maximum(in[0].neg(), in[1]).amax(1);
    ranges = {in[0].amin(0),
              in[1].amax(0),
              in[2].mean(0),
              in[3].mean(0),
              {values_of<float>(peaks).begin(), values_of<float>(peaks).end()},
              at::maximum(out[0].neg(), out[1]).max().item<double>(),
              (out[3].mean(0) - out[2].mean(0).square()).mean().item<double>()};
  }
  return layers;
}

}  // namespace lanner::exporting
