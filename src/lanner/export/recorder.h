#pragma once

#include <functional>
#include <vector>

#include "lanner/export/graph.h"

namespace lanner::exporting {

/// Runs `function`, and adds to the graph each call that depends on `inputs`. What does not becomes a constant.
/// Gives the values of the tensors that the function returns. A call with no rule throws, and so does any way of
/// reading a value on the host, since none has one: nothing that depends on the inputs is frozen.
std::vector<Value> record(Graph& graph, const std::vector<std::pair<Tensor, Value>>& inputs,
                          const std::function<std::vector<Tensor>()>& function);

}  // namespace lanner::exporting
