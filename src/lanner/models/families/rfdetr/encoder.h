#pragma once

#include "lanner/models/backbones/dinov2.h"
#include "lanner/models/families/rfdetr/parts.h"

namespace lanner::rfdetr {

/// DINOv2-S with windows, and the projector that joins four of its depths into one map.
class Encoder {
 public:
  /// The table of positions suits a square of the size's long side.
  Encoder(Parameters& store, const Variant& variant, SizeRule size);

  /// The memory that the decoder reads: float [N, rows, columns, width], with a cell for each patch.
  Tensor operator()(const ImageBatch& images, const Execution& execution) const;

 private:
  /// A convolution, a LayerNorm at each cell, and SiLU.
  struct Unit {
    const Parameter* weight;
    Layer norm;

    Tensor operator()(const Tensor& map, const Execution& execution) const;
  };

  Dinov2 backbone_;
  std::vector<Unit> units_;  ///< in the order in which they run
  Layer norm_;
};

}  // namespace lanner::rfdetr
