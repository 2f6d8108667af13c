#include "lanner/dataset/formats/mask_picture.h"

#include <opencv2/core.hpp>

#include "lanner/dataset/input/limits.h"
#include "lanner/imaging/codecs.h"

namespace lanner {
namespace {

Decoded decode_values(const fs::path& file, std::string_view png) {
  if (const auto header = parse_image_header(png)) {
    limits::require_within(pixel_count(header->size), limits::mask_pixels, "pixels in a mask", file);
  }
  Decoded decoded = decode_png(png, PngMode::values);
  if (!decoded.error.empty()) {
    fail(Failure::refused, "damaged-mask", "a mask cannot be decoded as PNG", "make it again, as PNG",
         {.file = file, .excerpt = decoded.error});
  }
  return decoded;
}

}  // namespace

InstanceMap read_instance_map(const fs::path& file, Findings& findings) {
  Decoded decoded = decode_values(file, read_file(file));
  cv::Mat& values = decoded.pixels;
  if (decoded.indexed || values.type() == CV_8UC3) {
    const cv::Scalar void_value = decoded.indexed ? cv::Scalar(255) : cv::Scalar(224, 224, 192);
    cv::Mat is_void;
    cv::inRange(values, void_value, void_value, is_void);
    // Alone in a picture, 255 is the white of a two-colour mask.
    if (cv::countNonZero(is_void) != cv::countNonZero(values.reshape(1))) values.setTo(0, is_void);
  }
  InstanceMap map = split_instances(values);
  if (map.smoothed)
    findings.add(problems::smoothed_mask, {.file = file, .excerpt = count_of(map.values, "different value")});
  return map;
}

cv::Mat read_bitmap(const fs::path& file, std::string_view png) {
  cv::Mat plane;
  cv::extractChannel(decode_values(file, png).pixels, plane, 0);
  return plane != 0;
}

}  // namespace lanner
