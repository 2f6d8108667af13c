#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "lanner/models/detector.h"
#include "lanner/models/layers.h"
#include "lanner/models/pixels.h"

namespace lanner {

/// ResNet-18, -50 or -101 without its classifier.
class ResNet {
 public:
  /// Tensors are named as in an ImageNet checkpoint, after this prefix.
  static constexpr std::string_view prefix = "backbone.body.";

  ResNet(Parameters& store, int depth, Norm norm, const Conventions& conventions = {});

  /// The four stages' outputs, at strides 4, 8, 16 and 32.
  std::vector<Tensor> operator()(const ImageBatch& images, const Execution& execution) const;
  const PixelScaling& scaling() const { return scaling_; }
  const std::vector<int64_t>& channels() const { return channels_; }

 private:
  struct Block {
    std::vector<NormedConv> path;
    std::optional<NormedConv> shortcut;

    Tensor operator()(const Tensor& input, Kernels kernels) const;
  };

  Tensor run_stage(size_t index, const Tensor& input, const Execution& execution) const;

  PixelScaling scaling_;
  NormedConv stem_;
  std::vector<std::vector<Block>> stages_;
  std::vector<int64_t> channels_;
  size_t frozen_stages_;
};

}  // namespace lanner
