#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/layers/layers.h"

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

/// A stem and four stages of RepVGG blocks, then spatial pyramid pooling. Its levels have strides 4 to 32, and 2 to 16
/// times the width in channels.
class EfficientRep final : public Backbone {
 public:
  EfficientRep(Parameters& store, int64_t width);

  PixelScaling scaling() const override { return {.mean = {0, 0, 0}, .deviation = {1, 1, 1}, .padding = 114.0F / 255}; }
  const std::vector<FeatureLevel>& levels() const override { return levels_; }
  std::vector<Tensor> features(const ImageBatch& images, const Execution& execution, int64_t norm_group) const override;

 private:
  struct Stage {
    Rep halving;
    Stack stack;
  };

  Tensor pool(const Tensor& input, Pass pass) const;

  std::vector<FeatureLevel> levels_;
  Rep stem_;
  std::vector<Stage> stages_;
  std::vector<BatchNormConv> pooling_;  ///< cv1 to cv7
};

/// Two steps down the pyramid, each of which joins three levels, and two steps back up.
class Neck {
 public:
  Neck(Parameters& store, int64_t width);

  /// From the backbone's four stages to maps at strides 8, 16 and 32, with 2, 4 and 8 times the width in channels.
  std::vector<Tensor> operator()(const std::vector<Tensor>& stages, Pass pass, Recompute recompute) const;

 private:
  /// Bi-directional concatenation of a level with the coarser and the finer one.
  struct Fusion {
    Layer upsampler;
    BatchNormConv of_same;
    BatchNormConv of_finer;
    BatchNormConv halving;
    BatchNormConv joining;

    /// levels: the coarser, the same and the finer.
    Tensor operator()(const std::vector<Tensor>& levels, Pass pass) const;
  };

  struct Descent {
    BatchNormConv reducer;
    Fusion fusion;
    Stack stack;
  };

  struct Ascent {
    BatchNormConv halving;
    Stack stack;
  };

  std::vector<Descent> descents_;
  std::vector<Ascent> ascents_;
};

/// A class branch and a box branch on each level. Levels share no weights.
class Head {
 public:
  struct Outputs {
    Tensor logits;     ///< [N, cells, classes]
    Tensor distances;  ///< [N, cells, 4]: to the left, top, right and bottom side, in strides
  };

  Head(Parameters& store, int64_t width, int64_t classes);

  Outputs operator()(const std::vector<Tensor>& maps, Pass pass, Recompute recompute) const;

 private:
  struct Branch {
    BatchNormConv hidden;
    Layer output;
  };

  struct Level {
    BatchNormConv stem;
    Branch classes;
    Branch box;
  };

  std::vector<Level> levels_;
};

}  // namespace lanner::yolov6
