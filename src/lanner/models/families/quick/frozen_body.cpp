#include "lanner/models/families/quick/body.h"
#include "lanner/models/families/quick/encoder.h"

namespace lanner::quick {
namespace {

constexpr int64_t stem_patch = 4;

/// Each square of pixels as one cell. A BatchNorm follows, so they need no scaling.
Tensor pixel_patches(const Tensor& pixels, at::ScalarType type) {
  const int64_t rows = pixels.size(1) / stem_patch;
  const int64_t columns = pixels.size(2) / stem_patch;
  return pixels.reshape({-1, stem_patch, columns, 3 * stem_patch})
      .movedim(1, 2)
      .to(type, false, false, at::MemoryFormat::Contiguous)
      .reshape({pixels.size(0), rows, columns, -1})
      .movedim(-1, 1);
}

/// Channel dropout: each image loses some of its features, everywhere.
Tensor dropout_gains(std::span<const QuickTargets* const> targets, Device device) {
  constexpr double dropped = 0.25;
  std::vector<float> gains;
  for (const QuickTargets* own : targets) {
    Random random = own->scene.random("dropout");
    for (int64_t channel = 0; channel < Encoder::tap_channels; ++channel)
      gains.push_back(random.chance(dropped) ? 0 : static_cast<float>(1 / (1 - dropped)));
  }
  return upload(gains, device, {-1, Encoder::tap_channels});
}

class FrozenBody final : public Body {
 public:
  FrozenBody(Parameters& store, int64_t width, int trained_blocks)
      : encoder_(store, trained_blocks),
        stem_4_(head_unit(store, "stem_4", 3 * stem_patch * stem_patch, fine_width, 1)),
        stem_8_(head_unit(store, "stem_8", fine_width, width / 2, 3, 2)),
        projection_(head_unit(store, "projection", Encoder::tap_channels, width, 1)) {}

  const FrozenEncoder* encoder() const override { return &encoder_; }

  HeadInputs operator()(const ImageBatch& images, std::span<const QuickTargets* const> targets,
                        const Execution& execution, Pass pass) const override {
    const Tensor tokens =
        encoder_.tokens(images, execution, targets.empty() ? Tensor() : dropout_gains(targets, images.pixels.device()));
    const Tensor fine = stem_4_(pixel_patches(images.pixels, tokens.scalar_type()), true, pass);
    return {fine, stem_8_(fine, true, pass), projection_(tokens, false, pass)};
  }

 private:
  Encoder encoder_;
  BatchNormConv stem_4_, stem_8_, projection_;
};

}  // namespace

std::unique_ptr<Body> frozen_body(Parameters& store, int64_t width, int trained_blocks) {
  return std::make_unique<FrozenBody>(store, width, trained_blocks);
}

}  // namespace lanner::quick
