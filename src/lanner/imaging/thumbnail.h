#pragma once

#include "lanner/imaging/decode.h"

namespace lanner {

/// Of grey or RGB samples of any depth, as they are stored under this EXIF orientation.
Thumbnail thumbnail_of(const cv::Mat& pixels, uint8_t orientation = 1);

}  // namespace lanner
