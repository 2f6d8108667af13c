#pragma once

#include "lanner/export/graph.h"

namespace lanner::exporting {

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

}  // namespace lanner::exporting
