#pragma once

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/family.h"
#include "lanner/ops/transformer.h"

namespace lanner {

struct Dinov2Options {
  int stride = 14;         ///< canvas pixels to a token; at another than 14, each patch is resized to 14 first
  int trained_blocks = 0;  ///< the last so many are trained, and with all of them, so are the embeddings
};

/// DINOv2-S, a vision transformer. Tokens are float [N, 1 + rows x columns, width]: a class token, then the patches.
class Dinov2 {
 public:
  static constexpr int64_t width = 384;
  static constexpr int depth = 12;

  Dinov2(Parameters& store, const Dinov2Options& options);

  /// The canvas's sides are multiples of the stride.
  Tensor embed(const ImageBatch& images, const Execution& execution) const;
  /// Through the blocks from `first` to before `end`. With `int8`, see in_8_bits: they must be frozen, and loaded.
  Tensor through(const Tensor& tokens, int first, int end, const Execution& execution, bool int8 = false) const;
  /// The LayerNorm after the last block.
  Tensor final_norm(const Tensor& tokens) const;

 private:
  struct Block {
    std::vector<Layer> layers;  ///< in the order of TransformerBlock's
    const Parameter* attention_scale;
    const Parameter* mlp_scale;
  };

  int stride_;
  const Parameter* class_token_;
  const Parameter* positions_;
  Layer patches_;
  std::vector<Block> blocks_;
  Layer final_norm_;
  mutable std::array<std::optional<TransformerBlock>, depth> rounded_;  ///< made when first needed
};

PublishedWeights dinov2_weights();

/// A `Dinov2Model` from the transformers library.
KeyScheme dinov2_scheme();

}  // namespace lanner
