#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/geometry/affine.h"

namespace lanner {

/// cv::warpAffine with bilinear sampling and a replicated border, for 8-bit RGB and a map that does not turn. It gives
/// the same pixels, but works one axis at a time. As in OpenCV, pixel centres are at whole coordinates.
void stretch_onto(cv::Mat& picture, const cv::Mat& source, const Affine& source_from_picture);

}  // namespace lanner
