#pragma once

#include "lanner/base/observer.h"
#include "lanner/export/graph.h"

namespace lanner::exporting {

/// What one of a graph's layers reads and gives on real images. Tensors have a value for each input channel.
struct LayerRanges {
  Tensor low;
  Tensor high;
  Tensor mean;
  Tensor mean_square;
  std::vector<float> peaks;  ///< the input's greatest magnitude in each run
  double output_peak = 0;
  double output_variance = 0;  ///< the mean of its channels'
};

/// By node.
using Calibration = std::map<int, LayerRanges>;

/// Whether it is a convolution or a fully connected layer. Its second input is then its weight.
bool is_layer(const Node& node);

/// Runs the graph in ONNX Runtime on `count` inputs.
Calibration calibrate(const Graph& graph, int64_t count, const std::function<Tensor(int64_t)>& input, int threads,
                      const Observer& observer = {});

}  // namespace lanner::exporting
