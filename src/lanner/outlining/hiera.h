#pragma once

#include "lanner/models/layers/layers.h"

namespace lanner {

/// Hiera tiny: a vision transformer that attends within windows, and halves its map three times by pooling queries.
class Hiera {
 public:
  static constexpr std::array<int64_t, 4> widths{96, 192, 384, 768};

  Hiera(Parameters& store, const std::string& name);

  /// image: float [1, 3, H, W], with sides that are multiples of 32. Gives [rows, columns, width] at strides 4 to 32.
  std::array<Tensor, 4> operator()(const Tensor& image, const Execution& execution) const;

 private:
  struct Block {
    int64_t window = 0;  ///< its side in the block's input; 0 for the whole map
    Layer first_norm, projections, output, second_norm, expand, contract;
    Layer shortcut;  ///< only in a block that halves the map
  };

  Tensor positions(int64_t rows, int64_t columns) const;
  static Tensor run(const Block& block, const Tensor& map, const Execution& execution);

  Layer patches_;
  const Parameter* background_;  ///< of the positions: stretched over the map
  const Parameter* in_window_;   ///< and repeated over it
  std::array<std::vector<Block>, 4> stages_;
};

}  // namespace lanner
