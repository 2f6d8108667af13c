#pragma once

#include "lanner/models/families/quick/targets.h"

namespace lanner::quick {

/// All that comes before the head: a frozen DINOv2, or a small network that learns whole.
class Body {
 public:
  virtual ~Body() = default;

  virtual const FrozenEncoder* encoder() const { return nullptr; }
  /// `targets` is empty unless it trains.
  virtual HeadInputs operator()(const ImageBatch& images, std::span<const QuickTargets* const> targets,
                                const Execution& execution, Pass pass) const = 0;

  /// Whether it learns a teacher's features, which then come with its training images.
  virtual bool is_taught() const { return false; }
  /// How far it is from those, from 0 to 2: [N, cells of stride 16]. `middle` is the head's map of stride 16.
  virtual Tensor unlikeness(const HeadInputs& /*own*/, const Tensor& /*middle*/, const Tensor& /*features*/,
                            Kernels /*kernels*/) const {
    return {};
  }
  virtual PixelScaling pixel_scaling() const { return {}; }
};

/// DINOv2's tokens, and a few convolutions of the pixels.
std::unique_ptr<Body> frozen_body(Parameters& store, int64_t width, int trained_blocks);

/// A MobileNet. Only masks need its map of stride 4.
std::unique_ptr<Body> live_body(Parameters& store, int64_t width, bool with_fine_map);

}  // namespace lanner::quick
