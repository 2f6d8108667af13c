#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lanner/geometry/affine.h"
#include "lanner/geometry/instance.h"

// Masks moved between frames and resolutions, with no bitmap of the whole image.

namespace lanner {

/// The pixels of a frame of `size` whose centres fall inside the mapped mask.
Rle warp(const Mask& mask, const Affine& frame_from_image, Size size);

/// Along one axis, how much each pixel of a mask counts in each cell of a map.
struct AxisWeights {
  struct Tap {
    int cell;
    int pixel;
    float weight;
  };

  int cells = 0;
  std::vector<Tap> taps;  ///< each pixel is inside the mask's size
};

/// Cell i is the mean of `count` pixels from i x stride + first on. Pixels past `pixels` are background.
AxisWeights strided_weights(int cells, int stride, int first, int count, int pixels);

/// RoIAlign from `low` to `high` in its unshifted form, with a sample for each pixel that a cell spans.
AxisWeights roi_weights(int cells, float low, float high, int pixels);

/// Adds the mask's weighted sums to `map`: [down.cells, across.cells].
void add_resampled(const Rle& mask, const AxisWeights& across, const AxisWeights& down, std::span<float> map);

/// The pixels of an image where a map of probabilities, stretched bilinearly over `frame`, is above a half.
/// map: [cells.height, cells.width]. The frame may overhang the image. Nothing outside `window` is set.
Rle paste(std::span<const float> map, Size cells, const Box& frame, Size image, const std::optional<Box>& window = {});

}  // namespace lanner
