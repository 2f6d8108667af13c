#pragma once

#include <array>
#include <cstdint>

namespace lanner {

/// How anchors' sides are rounded, and where they lie.
enum class AnchorRule : uint8_t {
  rounded,    ///< half sides are whole; the stride is the canvas over the grid, rounded down
  exact,      ///< nothing is rounded
  quantised,  ///< sides are multiples of 8, around the middle of their cell
};

/// What a model's weights were trained to expect. The defaults are torchvision's.
struct Conventions {
  bool bgr = false;
  /// The network reads (pixel / 255 - mean) / deviation. Both are in its own order of channels.
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> deviation{0.229F, 0.224F, 0.225F};
  bool stride_in_1x1 = false;  ///< a bottleneck halves in its first convolution, not in its 3x3
  double norm_epsilon = 1e-5;  ///< of the frozen BatchNorms
  AnchorRule anchors = AnchorRule::rounded;
  bool aligned_rois = false;  ///< see roi_align
  /// Boxes were coded with their last pixel as the far corner, and so a side of x2 - x1 + 1. With that corner moved
  /// out by one, all of the coding is as usual, and only RoIAlign needs it moved back.
  bool inclusive_boxes = false;
  /// A mask drawn over the whole image is cut at its box, as an exported file's must be.
  bool masks_in_boxes = false;

  bool operator==(const Conventions&) const = default;
};

}  // namespace lanner
