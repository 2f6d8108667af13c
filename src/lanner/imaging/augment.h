#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/imaging/decode.h"
#include "lanner/imaging/placement.h"

namespace lanner {

/// The grey where an augmentation leaves no image.
constexpr int gap_grey = 114;

/// Decodes the image near the size that is needed, and warps it onto its canvas: 8-bit RGB, black in the padding.
cv::Mat render(const ImageFile& image, PixelRange range, const Placement& placement);

/// The same onto a picture, which stays as it is where the image does not lie. An image that misses it is not read.
void render_over(cv::Mat& picture, const ImageFile& image, PixelRange range, const Affine& picture_from_image);

/// An upper bound on the memory that `render` holds for any placement up to this zoom, its result included.
int64_t render_bytes(const ImageFile& image, SizeRule rule, double zoom = Augmentations::largest_zoom);

void jitter_color(cv::Mat& pixels, Random random);
void jitter_hsv(cv::Mat& pixels, Random random);

}  // namespace lanner
