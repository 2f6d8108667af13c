#pragma once

#include <span>

#include "lanner/geometry/affine.h"
#include "lanner/models/layers/layers.h"

namespace lanner {

/// One point of a prompt. A box is its two corners.
struct PromptPoint {
  enum class Kind : uint8_t { outside, inside, top_left, bottom_right };

  Point place;  ///< as shares of the picture's width and height
  Kind kind = Kind::inside;
};

/// What the decoder reads of a picture. Each is [1, channels, rows, columns].
struct PictureFeatures {
  Tensor coarse;     ///< 256 channels at stride 16
  Tensor middle;     ///< 64 at stride 8
  Tensor fine;       ///< 32 at stride 4
  Tensor positions;  ///< the code of each coarse cell's place, as [cells, 256]
};

/// The first answers a prompt that can mean only one thing. The other three are a part, an object and a whole.
struct MaskCandidates {
  Tensor logits;     ///< [4, rows, columns], at stride 4
  Tensor qualities;  ///< [4]: the IoU that the model expects of each
};

/// SAM's prompt encoder, and its transformer in which a prompt's tokens and the picture's attend to each other.
class MaskDecoder {
 public:
  static constexpr int64_t width = 256;

  explicit MaskDecoder(Parameters& store);

  /// For PictureFeatures.
  Tensor positions(int64_t rows, int64_t columns) const;

  MaskCandidates operator()(const PictureFeatures& picture, std::span<const PromptPoint> prompt,
                            const Execution& execution) const;

 private:
  struct Attention {
    Attention(Parameters& store, const std::string& name, int64_t inner_width);
    /// Each is [tokens, width]. `residual` may be undefined.
    Tensor operator()(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& residual,
                      const Execution& execution) const;

    Layer query, key, value, output;
  };
  struct Block {
    Attention among_tokens, to_picture, to_tokens;
    Layer expand, contract;
    std::array<Layer, 4> norms;
  };
  using Perceptron = std::array<Layer, 3>;

  /// places: x y x y ..., as in PromptPoint.
  Tensor code_of(const std::vector<float>& places) const;
  Tensor tokens_of(std::span<const PromptPoint> prompt) const;
  Tensor upscaled(const Tensor& cells, const PictureFeatures& picture, Kernels kernels) const;

  const Parameter* frequencies_;
  const Parameter* kinds_;
  const Parameter* no_point_;
  const Parameter* no_mask_;
  std::array<const Parameter*, 3> output_tokens_;  ///< of the object's presence, the qualities and the masks
  std::vector<Block> blocks_;
  Attention last_attention_;
  Layer last_norm_;
  Layer first_upscale_, upscale_norm_, second_upscale_;
  std::array<Perceptron, 4> mask_heads_;
  Perceptron quality_head_;
};

}  // namespace lanner
