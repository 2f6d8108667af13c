#pragma once

#include <opencv2/core/mat.hpp>

#include <span>
#include <string>

#include "lanner/base/files.h"
#include "lanner/geometry/box.h"
#include "lanner/geometry/counting_line.h"
#include "lanner/geometry/instance.h"
#include "lanner/imaging/decode.h"

namespace lanner {

/// One object to draw, in the pixels of the image that it labels.
struct Annotation {
  Instance object;
  int colour_index = 0;  ///< -1 is red, which no other index gives
  std::string caption;
};

/// The image with this long side, as RGB.
cv::Mat picture_of(const ImageFile& image, PixelRange range, double long_side);
cv::Mat with_long_side(const cv::Mat& picture, double long_side);

/// Draws on an RGB picture, which may be a reduced copy of an image of `image_size`. The last is on top, and has
/// the first choice of a place for its caption. A caption that would cover another is left out.
void draw_annotations(cv::Mat& picture, Size image_size, std::span<const Annotation> annotations);

struct Legend {
  std::string text;
  int colour_index = 0;
};

/// The same for a line, with an arrow that points forward, and with its counts in the top left corner.
void draw_counting_line(cv::Mat& picture, Size image_size, const CountingLine& line, std::span<const Legend> counts);

/// An RGB picture as the bytes of a file with this suffix, such as ".jpg".
std::string encode_picture(const std::string& suffix, const cv::Mat& picture, int jpeg_quality = 95);

/// Writes an RGB picture in the format that the file's suffix names.
void write_picture(const fs::path& file, const cv::Mat& picture);

}  // namespace lanner
