#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/base/random.h"
#include "lanner/geometry/affine.h"
#include "lanner/geometry/canvas.h"
#include "lanner/imaging/decode.h"

namespace lanner {

struct Augmentations {
  bool flip = false;   ///< left to right, half of the time
  bool scale = false;  ///< a zoom; what then overflows the canvas is cut off
  bool color = false;  ///< brightness, contrast and saturation

  static constexpr double largest_zoom = 1.25;

  bool operator==(const Augmentations&) const = default;
};

/// Where an image lies on its canvas. No augmentation changes the canvas.
struct Placement {
  Size canvas;
  Size extent;  ///< the part that the image covers, from the top left corner; the rest is padding
  Affine canvas_from_image;
};

Placement place(Size image, SizeRule rule, const Augmentations& augmentations, Random random);

/// Decodes the image near the size that is needed, and warps it onto its canvas: 8-bit RGB, black in the padding.
cv::Mat render(const ImageFile& image, PixelRange range, const Placement& placement);

/// An upper bound on the memory that `render` holds for any placement of this image, its result included.
int64_t render_bytes(const ImageFile& image, SizeRule rule);

void jitter_color(cv::Mat& pixels, Random random);

}  // namespace lanner
