#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/family.h"
#include "lanner/ops/transformer.h"

namespace lanner {

struct Dinov2Options {
  int stride = 14;           ///< canvas pixels to a token; each patch is resized to `patch` first
  int trained_blocks = 0;    ///< the last so many are trained, and with all of them, so are the embeddings
  int patch = 14;            ///< the side of the stored patch kernel; a file's is resized to it
  int grid = 37;             ///< the same of the table of positions
  bool antialiased = false;  ///< whether that table is resized to a canvas with antialiasing
  int windows = 1;  ///< along each side of the canvas. Blocks 3, 6 and 9 attend across them, and the others within each
};

/// DINOv2-S, a vision transformer. Tokens are float [N, count, width]: for each window, a class token and then its
/// patches.
class Dinov2 {
 public:
  static constexpr int64_t width = 384;
  static constexpr int depth = 12;

  Dinov2(Parameters& store, const Dinov2Options& options);

  /// The canvas's sides are multiples of the stride times the windows.
  Tensor embed(const ImageBatch& images, const Execution& execution) const;
  /// Through the blocks from `first` to before `end`. With `int8`, see in_8_bits: they must be frozen, and loaded.
  Tensor through(const Tensor& tokens, int first, int end, const Execution& execution, bool int8 = false) const;
  /// The LayerNorm after the last block.
  Tensor final_norm(const Tensor& tokens) const;
  /// The patches' tokens in their places: [N, rows, columns, channels].
  Tensor as_map(const Tensor& tokens, Size canvas) const;

 private:
  struct Block {
    std::vector<Layer> layers;  ///< in the order of TransformerBlock's
    const Parameter* attention_scale;
    const Parameter* mlp_scale;
  };

  Dinov2Options options_;
  const Parameter* class_token_;
  Parameter* positions_;
  Layer patches_;
  std::vector<Block> blocks_;
  Layer final_norm_;
  mutable std::array<std::optional<TransformerBlock>, depth> rounded_;  ///< made when first needed
};

PublishedWeights dinov2_weights();

/// A `Dinov2Model` from the transformers library.
KeyScheme dinov2_scheme();

}  // namespace lanner
