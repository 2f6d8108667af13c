#include "lanner/imaging/draw.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <array>

#include "lanner/geometry/resample.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {
namespace {

constexpr double mask_opacity = 0.4;
constexpr int font = cv::FONT_HERSHEY_SIMPLEX;

/// Bright enough for black text. A negative index is the colour of a problem.
cv::Scalar colour_of(int index) {
  constexpr std::array<uint32_t, 12> colours{0x35d0ff, 0xffc233, 0x5ce07a, 0xff8ad8, 0xb7a0ff, 0xff9a52,
                                             0x4ee6cf, 0xd8ee4a, 0x8ab8ff, 0xffb0a8, 0xd2b48c, 0xe8e8e8};
  const uint32_t rgb = index < 0 ? 0xff4040 : colours.at(index % colours.size());
  return {static_cast<double>(rgb >> 16), static_cast<double>(rgb >> 8 & 255), static_cast<double>(rgb & 255)};
}

cv::Mat mask_bitmap(const Mask& mask, cv::Point2f scale, Size size) {
  const auto* rle = std::get_if<Rle>(&mask);
  return bitmap_from_rle(rle != nullptr ? *rle : warp(mask, {scale.x, scale.y}, size), size);
}

void tint(cv::Mat& picture, const cv::Mat& bitmap, const cv::Scalar& colour) {
  const cv::Rect area = cv::boundingRect(bitmap);
  if (area.empty()) return;
  const cv::Mat tinted = picture(area) * (1 - mask_opacity) + colour * mask_opacity;
  tinted.copyTo(picture(area), bitmap(area));
}

/// The font has ASCII alone, so any other character becomes one question mark.
std::string printable(const std::string& text) {
  std::string ascii;
  for (const unsigned char byte : text) {
    if ((byte & 0xc0) != 0x80) ascii += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
  }
  return ascii;
}

void draw_caption(cv::Mat& picture, cv::Point corner, const Annotation& annotation, double font_scale) {
  const std::string text = printable(annotation.caption);
  const int weight = std::max(1, cvRound(font_scale * 1.5));
  int descent = 0;
  const cv::Size size = cv::getTextSize(text, font, font_scale, weight, &descent) + cv::Size(4, 4);
  const int height = size.height + descent / 2;
  corner = {std::max(0, std::min(corner.x, picture.cols - size.width)), std::max(0, corner.y - height)};
  cv::rectangle(picture, cv::Rect(corner, cv::Size(size.width, height)), colour_of(annotation.colour_index),
                cv::FILLED);
  cv::putText(picture, text, corner + cv::Point(2, size.height - 3), font, font_scale, {0, 0, 0}, weight, cv::LINE_AA);
}

}  // namespace

void draw_annotations(cv::Mat& picture, Size image_size, std::span<const Annotation> annotations) {
  const cv::Point2f scale(static_cast<float>(picture.cols) / static_cast<float>(image_size.width),
                          static_cast<float>(picture.rows) / static_cast<float>(image_size.height));
  const auto outline = [&](const Annotation& annotation) {
    const Box box = clip(annotation.box, image_size);
    return cv::Rect(cv::Point(cvRound(box.x1 * scale.x), cvRound(box.y1 * scale.y)),
                    cv::Point(cvRound(box.x2 * scale.x), cvRound(box.y2 * scale.y)));
  };
  const int long_side = std::max(picture.cols, picture.rows);
  for (const Annotation& annotation : annotations) {
    if (!has_mask(annotation.mask)) continue;
    tint(picture, mask_bitmap(annotation.mask, scale, {picture.cols, picture.rows}),
         colour_of(annotation.colour_index));
  }
  for (const Annotation& annotation : annotations) {
    const cv::Rect box = outline(annotation);
    cv::rectangle(picture, box.tl(), box.br(), colour_of(annotation.colour_index),
                  std::max(1, (long_side + 500) / 550));
  }
  for (const Annotation& annotation : annotations) {
    if (annotation.caption.empty()) continue;
    draw_caption(picture, outline(annotation).tl(), annotation, std::max(0.35, long_side / 1800.0));
  }
}

cv::Mat with_long_side(const cv::Mat& picture, double long_side) {
  const double scale = long_side / std::max(picture.cols, picture.rows);
  cv::Mat result;
  cv::resize(picture, result, {std::max(1, cvRound(picture.cols * scale)), std::max(1, cvRound(picture.rows * scale))},
             0, 0, scale < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  return result;
}

cv::Mat picture_of(const ImageFile& image, PixelRange range, double long_side) {
  return with_long_side(decode_image(image, range, long_side / std::max(image.size.width, image.size.height)),
                        long_side);
}

std::string encode_picture(const std::string& suffix, const cv::Mat& picture, int jpeg_quality) {
  cv::Mat bgr;
  cv::cvtColor(picture, bgr, cv::COLOR_RGB2BGR);
  std::vector<uint8_t> bytes;
  cv::imencode(suffix, bgr, bytes,
               suffix == ".jpg" ? std::vector<int>{cv::IMWRITE_JPEG_QUALITY, jpeg_quality} : std::vector<int>());
  return {bytes.begin(), bytes.end()};
}

void write_picture(const fs::path& file, const cv::Mat& picture) {
  write_file(file, encode_picture(file.extension(), picture));
}

}  // namespace lanner
