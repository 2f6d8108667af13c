#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/geometry/affine.h"

namespace lanner {

/// Where cv::warpAffine takes a sample, in thirty-seconds of a pixel, from a start and a distance in 1024ths. OpenCV
/// has no call that tells, and two things must give its very pixels: stretch_onto, and the resizing inside an exported
/// file. `numbers` has add, round, floor and affine (value x factor + shift), for doubles or for the nodes of a graph.
template <typename Number>
Number warp_position(const auto& numbers, Number distance, Number start, bool along_a_row) {
  const Number fine = along_a_row ? numbers.add({numbers.round(distance), numbers.round(start)})
                                  : numbers.round(numbers.add({distance, start}));
  return numbers.floor(numbers.affine(fine, 1.0 / 32, 0.5));
}

/// cv::warpAffine with bilinear sampling and a replicated border, for 8-bit RGB and a map that does not turn. It gives
/// the same pixels, but works one axis at a time. As in OpenCV, pixel centres are at whole coordinates.
void stretch_onto(cv::Mat& picture, const cv::Mat& source, const Affine& source_from_picture);

}  // namespace lanner
