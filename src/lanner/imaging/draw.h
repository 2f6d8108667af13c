#pragma once

#include <opencv2/core/mat.hpp>

#include <span>
#include <string>

#include "lanner/base/files.h"
#include "lanner/geometry/box.h"
#include "lanner/geometry/mask.h"

namespace lanner {

/// One object to draw, in the pixels of the image that it labels.
struct Annotation {
  Box box;
  int colour_index = 0;  ///< -1 is red, which no other index gives
  std::string caption;
  Mask mask;
};

/// Draws on an RGB picture, which may be a reduced copy of an image of `image_size`.
void draw_annotations(cv::Mat& picture, Size image_size, std::span<const Annotation> annotations);

/// Writes an RGB picture in the format that the file's suffix names.
void write_picture(const fs::path& file, const cv::Mat& picture);

}  // namespace lanner
