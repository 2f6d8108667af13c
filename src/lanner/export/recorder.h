#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <string_view>
#include <vector>

#include "lanner/export/graph.h"

namespace lanner::exporting {

/// A call that has been made, and the graph that it is to join.
struct Call {
  Graph& graph;
  std::function<std::optional<Value>(const Tensor&)> value_of;  ///< nothing for a constant
  std::vector<c10::IValue> arguments;
  std::vector<Tensor> results;

  Tensor tensor(size_t index) const { return arguments.at(index).toTensor(); }
  int64_t integer(size_t index) const { return arguments.at(index).toInt(); }
  /// A dimension of the first argument, counted from the front.
  int64_t axis(size_t index) const { return c10::maybe_wrap_dim(integer(index), tensor(0).dim()); }
  Ints shape() const { return results.at(0).sizes().vec(); }

  Value value(const Tensor& tensor) const {
    const auto known = value_of(tensor);
    return known ? *known : graph.constant(tensor);
  }
  Value input(size_t index = 0) const { return value(tensor(index)); }
};

/// Adds a call's nodes, and gives a value for each of its results. Whatever follows from a size goes into a constant,
/// never into an attribute or the choice of nodes, so that graphs for different canvases can be merged.
using Rule = std::function<std::vector<Value>(const Call&)>;
using Rules = std::map<std::string_view, Rule>;

/// For ATen's operators, by their names without the namespace or the underscore of an in-place form.
const Rules& aten_rules();
/// For the calls that ops/ names with as_one_op.
const Rules& layer_rules();

/// Runs `function`, and adds to the graph each call that depends on `inputs`. What does not becomes a constant.
/// Gives the values of the tensors that the function returns. A call with no rule throws, and so does any way of
/// reading a value on the host, since none has one: nothing that depends on the inputs is frozen.
std::vector<Value> record(Graph& graph, const std::vector<std::pair<Tensor, Value>>& inputs,
                          const std::function<std::vector<Tensor>()>& function);

}  // namespace lanner::exporting
