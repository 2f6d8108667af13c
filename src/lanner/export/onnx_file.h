#pragma once

#include <string>

#include "lanner/archive/tensor_file.h"
#include "lanner/export/graph.h"

namespace lanner::exporting {

/// The bytes of an ONNX file of IR 6 and opset 11. Unused nodes are left out, and equal constants are stored once.
std::string onnx_bytes(const Graph& graph, const Metadata& metadata);

}  // namespace lanner::exporting
