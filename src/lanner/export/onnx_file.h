#pragma once

#include <string>

#include "lanner/archive/tensor_file.h"
#include "lanner/export/graph.h"

namespace lanner::exporting {

/// The bytes of an ONNX file, with the graph's operators as `opset` has them, in the oldest IR that holds that. Unused
/// nodes are left out, and equal constants are stored once.
std::string onnx_bytes(const Graph& graph, int opset, const Metadata& metadata);

}  // namespace lanner::exporting
