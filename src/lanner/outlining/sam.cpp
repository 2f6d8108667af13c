#include "lanner/outlining/sam.h"

#include <fmt/format.h>

#include "lanner/models/backbones/backbone.h"

namespace lanner {

Sam::Sam(Parameters& store)
    : backbone_(store, "vision_encoder.backbone"),
      narrowing_{add_layer(store, "mask_decoder.conv_s0", {32, MaskDecoder::width, 1, 1}),
                 add_layer(store, "mask_decoder.conv_s1", {64, MaskDecoder::width, 1, 1})},
      no_memory_(store.add({.name = "no_memory_embedding", .shape = {1, 1, MaskDecoder::width}, .deviation = 0.02})),
      decoder_(store) {
  for (size_t level = 0; level < neck_.size(); ++level) {
    neck_[level] = add_layer(store, fmt::format("vision_encoder.neck.convs.{}", neck_.size() - 1 - level),
                             {MaskDecoder::width, Hiera::widths[level], 1, 1});
  }
}

PictureFeatures Sam::encode(const Tensor& pixels, const Execution& execution) const {
  const Conventions imagenet;
  const std::vector extent{static_cast<float>(pixels.size(1)), static_cast<float>(pixels.size(0))};
  const std::array maps = backbone_(scaled_pixels({pixels.unsqueeze(0), upload(extent, pixels.device(), {1, 2})},
                                                  {imagenet.mean, imagenet.deviation}, execution.kernels),
                                    execution);
  const auto apply = [&](size_t level, const Tensor& weight, const Tensor& bias) {
    const Tensor& map = maps[level];
    return linear(map.flatten(0, 1), {.weight = weight, .bias = bias}, execution.kernels)
        .view({1, map.size(0), map.size(1), -1});
  };
  const auto lateral = [&](size_t level) {
    return apply(level, neck_[level].weight->value.flatten(1), neck_[level].bias->value);
  };
  // Two 1x1 layers in a row are one, so the finest maps are never 256 channels wide.
  const auto narrowed = [&](size_t level) {
    const Tensor second = narrowing_[level].weight->value.flatten(1);
    return apply(level, second.mm(neck_[level].weight->value.flatten(1)),
                 second.mm(neck_[level].bias->value.unsqueeze(1)).flatten() + narrowing_[level].bias->value);
  };
  const Tensor coarse = lateral(2);
  const Tensor coarsest = lateral(3)[0] + no_memory_->value;
  coarse.view({coarsest.size(0), 2, coarsest.size(1), 2, -1}).add_(coarsest.unsqueeze(1).unsqueeze(3));
  return {coarse.movedim(-1, 1), narrowed(1).movedim(-1, 1), narrowed(0).movedim(-1, 1),
          decoder_.positions(coarse.size(1), coarse.size(2))};
}

}  // namespace lanner
