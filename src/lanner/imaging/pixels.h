#pragma once

#include <opencv2/core/mat.hpp>

#include <cmath>

namespace lanner {

/// The values of images deeper than 8 bits that become 0 and 255. One range serves a whole dataset.
struct PixelRange {
  float low = 0;
  float high = 65535;
  bool is_measured = false;  ///< tells a dataset that spans just these values from one with no deep image

  /// Where it is not, each deep picture is scaled by itself.
  bool is_known() const { return is_measured || low != 0 || high != 65535; }
  bool operator==(const PixelRange&) const = default;
};

/// Grey, grey and alpha, RGB or RGBA samples of 8 bits, 16 bits or floats, as the 8-bit RGB that a model sees.
/// What is transparent shows white, or black behind a picture that is nearly white itself. It may change `samples`.
/// Samples that are `no_data` or not finite have no say in a picture's own range.
cv::Mat as_rgb(cv::Mat samples, PixelRange range, float no_data = NAN);

/// Sets floats that are not finite to 0.
void make_finite(cv::Mat& samples);

/// The colour values of a grid of pixels, in rising order, less those that are `no_data` or not finite.
std::vector<float> sorted_sample(const cv::Mat& samples, float no_data);

}  // namespace lanner
