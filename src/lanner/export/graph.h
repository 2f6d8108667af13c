#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "lanner/archive/tensor_file.h"
#include "lanner/runtime/tensor.h"

namespace lanner::exporting {

/// One output of a node.
struct Value {
  int node = 0;
  int output = 0;

  bool operator==(const Value&) const = default;
};

using Ints = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<int64_t, float, std::string, Ints>>;

/// An operator as ONNX's opset 11 has it. With no type it is a constant, or with no constant either, the graph's input.
struct Node {
  std::string type;
  std::vector<Value> inputs;
  Attributes attributes;
  Tensor constant;
};

/// The graph's input, or one of its outputs. An extent is a number, or the name of one that varies.
struct Port {
  std::string name;
  Value value;
  at::ScalarType type = at::kFloat;
  std::vector<std::variant<int64_t, std::string>> shape;
};

/// Nodes in the order in which they can run.
struct Graph {
  std::vector<Node> nodes;
  Port input;
  std::vector<Port> outputs;
  /// No rule may then add a node whose shape depends on values, or one that would be wrong in fp16.
  bool has_fixed_shapes = false;
  bool has_layer_norm = false;  ///< it is for `layer_norm_opset` or later
  int64_t most_rows = 0;        ///< of detections in an image

  Value add(std::string type, std::vector<Value> inputs, Attributes attributes = {});
  Value add(Node node);
  Value constant(const Tensor& tensor);
  Value ints(const Ints& values);
  Value floats(const std::vector<float>& values);
  /// These two have no dimensions.
  Value integer(int64_t value);
  Value number(double value);

  Value cast(Value value, at::ScalarType type);
  Value slice(Value value, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  Value gather(Value value, int64_t axis, Value indices);
  Value concat(std::vector<Value> values, int64_t axis = 0);
  Value reshape(Value value, const Ints& shape);
  Value unsqueeze(Value value, int64_t axis);
  /// `type` is such as "ReduceMax". The axes go away.
  Value reduce(std::string type, Value value, Ints axes);
  /// Two in a row become one, or none.
  Value transpose(Value value, Ints order);
};

/// For each node, whether an output depends on it.
std::vector<bool> used_nodes(const Graph& graph);

/// Builds a graph anew, a node at a time. `rewrite` gets each used node, with its inputs already in the new graph, and
/// its old number. It adds what stands for that node.
Graph rewritten(const Graph& graph, const std::function<Value(Graph&, Node, int)>& rewrite);

constexpr int layer_norm_opset = 17;

/// ONNX's number for the type.
int onnx_type(at::ScalarType type);

/// Graphs with the same nodes, which differ only in some constants, as one model's do from canvas to canvas.
class Variants {
 public:
  /// Keeps only the constants that differ from the first graph's.
  void add(const Graph& graph);

  /// One graph, which looks those constants up when it runs. `choice` is the variant's number: an int64 with no
  /// dimensions, made before the first of them.
  Graph merged(Value choice) const;

 private:
  Graph first_;
  size_t count_ = 0;
  std::map<size_t, std::vector<Tensor>> differing_;  ///< by node, for each graph up to the last where it differs
};

/// The bytes of an ONNX file, with the graph's operators as `opset` has them, in the oldest IR that holds that. Unused
/// nodes are left out, and equal constants are stored once.
std::string onnx_bytes(const Graph& graph, int opset, const Metadata& metadata);

}  // namespace lanner::exporting
