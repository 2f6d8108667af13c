#pragma once

#include <functional>

#include "lanner/geometry/box.h"
#include "lanner/models/families/rfdetr/parts.h"

namespace lanner::rfdetr {

/// A query's mask is the product of its kernel with a map of features over the whole canvas.
class MaskHead {
 public:
  static constexpr int stride = 4;

  MaskHead(Parameters& store, int layers);

  /// Hands over a map for each stage in turn: float [N, H / stride, W / stride, width].
  void for_each_map(const Tensor& memory, Size canvas, const Execution& execution,
                    const std::function<void(const Tensor&)>& take) const;

  /// states: [N, rows, width]; features: [N, places, width], from the maps. Gives float [N, rows, places].
  Tensor logits(const Tensor& states, const Tensor& features, const Execution& execution) const;

 private:
  struct Block {
    Layer depthwise, norm, pointwise;
  };

  std::vector<Block> blocks_;
  Layer features_, norm_, expand_, contract_, kernels_;
  const Parameter* bias_;
};

}  // namespace lanner::rfdetr
