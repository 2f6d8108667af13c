#pragma once

#include "lanner/models/backbones/dinov2.h"

namespace lanner::quick {

/// DINOv2's patch tokens after blocks 6, 9 and 12, each normalised. Where the last blocks are trained, the features
/// hold those blocks' input in place of the third, and then its class token, at every cell.
class Encoder final : public FrozenEncoder {
 public:
  static constexpr int64_t tap_channels = 3 * Dinov2::width;
  static constexpr int most_trained_blocks = 3;

  Encoder(Parameters& store, int trained_blocks);

  int64_t channels() const override { return tap_channels + (trained_blocks_ > 0 ? Dinov2::width : 0); }
  Tensor encode(const ImageBatch& images, const Execution& execution, bool int8) const override;

  /// The three taps: [N, tap_channels, H / 16, W / 16]. `gains`, if defined,
  /// multiplies each image's channels: [N, tap_channels].
  Tensor tokens(const ImageBatch& images, const Execution& execution, const Tensor& gains = {}) const;

 private:
  /// A new float tensor, [N, h, w, tap_channels].
  Tensor taps_from(const Tensor& features, const Execution& execution) const;

  int trained_blocks_;
  Dinov2 backbone_;
};

}  // namespace lanner::quick
