#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "lanner/imaging/pixels.h"

// Which values pictures deeper than 8 bits really use.
namespace lanner {

/// From the least to the greatest of some values. It starts empty.
struct ValueSpan {
  float low = std::numeric_limits<float>::max();
  float high = std::numeric_limits<float>::lowest();

  bool empty() const { return low > high; }
  double width() const { return static_cast<double>(high) - low; }
  void add(ValueSpan other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

struct ValueSpans {
  ValueSpan valid;  ///< of all samples that are finite and not the no-data value
  ValueSpan scene;  ///< the same without stuck pixels and filler; empty for a picture that has nothing else
};

/// `samples` are 16-bit or floats, as as_rgb takes them. Memory does not grow with the picture's height.
ValueSpans value_spans_of(const cv::Mat& samples, float no_data);

/// One range for all these pictures: that of their scenes, less what a few have far beyond the rest. Where it cuts
/// values off, it keeps a margin, so that those stay apart from all others.
PixelRange robust_range(std::span<const ValueSpans> pictures);

}  // namespace lanner
