#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lanner/models/layers/batch_norm.h"

namespace lanner::yolov6 {

/// A convolution and a BatchNorm, under NAME.block.
BatchNormConv add_conv(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                       int64_t stride = 1);

/// A RepVGG block. It trains as the sum of a 3x3, a 1x1 and an identity branch, each with its own BatchNorm, and
/// otherwise runs as the one 3x3 convolution that those add up to.
class Rep {
 public:
  Rep(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t stride);

  Tensor operator()(const Tensor& input, Pass pass) const;

 private:
  Fused folded() const;

  int64_t stride_;
  BatchNormConv wide_;
  BatchNormConv narrow_;
  std::optional<BatchNorm> identity_;
};

/// Blocks in a row, of which the first may change the number of channels.
class Stack {
 public:
  Stack(Parameters& store, const std::string& name, int64_t in, int64_t out, int length);

  /// With `by_block`, each block is recomputed for the backward pass.
  Tensor operator()(Tensor input, Pass pass, bool by_block) const;

 private:
  std::vector<Rep> blocks_;
};

}  // namespace lanner::yolov6
