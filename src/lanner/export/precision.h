#pragma once

#include "lanner/export/calibration.h"

namespace lanner::exporting {

/// A graph with most of its layers in fewer bits.
struct Reduced {
  Graph graph;
  int64_t layers = 0;
  int64_t float_layers = 0;  ///< of those, left in fp32
};

/// Layers in fp16, and what only carries values from one to the next. Norms, boxes and scores stay in fp32, and so does
/// a layer whose values come near the end of fp16's range.
Reduced in_fp16(const Graph& graph, const Calibration& calibration);

/// A QuantizeLinear and DequantizeLinear pair before each layer that bears it, and its weight in int8. TensorRT takes
/// only signed values, so `signed_only` gives up the bit that an input with no negative values could have.
Reduced in_int8(const Graph& graph, const Calibration& calibration, bool signed_only);

/// Stores large fp32 constants in fp16, where that hardly changes them. A runtime widens them as it loads the file.
Graph with_small_constants(const Graph& graph);

}  // namespace lanner::exporting
