#include "lanner/imaging/draw.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <array>
#include <ranges>

#include "lanner/geometry/resample.h"
#include "lanner/geometry/shape.h"
#include "lanner/imaging/bitmap.h"
#include "lanner/imaging/lettering.h"

namespace lanner {
namespace {

constexpr double mask_opacity = 0.4;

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

void print(cv::Mat area, const cv::Mat& ink, const cv::Scalar& ground) {
  cv::Mat paper;
  cv::cvtColor(~ink(cv::Rect({}, area.size())), paper, cv::COLOR_GRAY2RGB);
  cv::multiply(paper, ground / 255, area);
}

/// Finds each caption a place at its box that no earlier one has taken.
class CaptionPlaces {
 public:
  explicit CaptionPlaces(cv::Size picture) : taken_(cv::Mat::zeros(picture, CV_8U)) {}

  /// Empty if there is none.
  cv::Rect take(cv::Size size, const cv::Rect& box) {
    size = {std::min(size.width, taken_.cols), std::min(size.height, taken_.rows)};
    for (const int x : {box.x, box.br().x - size.width}) {
      for (const int y : {box.y - size.height, box.y, box.br().y, box.br().y - size.height}) {
        const cv::Rect place({std::clamp(x, 0, taken_.cols - size.width), std::clamp(y, 0, taken_.rows - size.height)},
                             size);
        if (cv::countNonZero(taken_(place)) > 0) continue;
        taken_(place) = 1;
        return place;
      }
    }
    return {};
  }

 private:
  cv::Mat taken_;
};

double letter_pixels(const cv::Mat& picture) { return std::max(11.2, std::max(picture.cols, picture.rows) / 56.0); }

int line_weight(const cv::Mat& picture) { return std::max(1, (std::max(picture.cols, picture.rows) + 500) / 550); }

cv::Point2f scale_of(const cv::Mat& picture, Size image) {
  return {static_cast<float>(picture.cols) / static_cast<float>(image.width),
          static_cast<float>(picture.rows) / static_cast<float>(image.height)};
}

}  // namespace

void draw_annotations(cv::Mat& picture, Size image_size, std::span<const Annotation> annotations) {
  const cv::Point2f scale = scale_of(picture, image_size);
  const auto outline = [&](const Box& whole) {
    const Box box = clip(whole, image_size);
    return cv::Rect(cv::Point(cvRound(box.x1 * scale.x), cvRound(box.y1 * scale.y)),
                    cv::Point(cvRound(box.x2 * scale.x), cvRound(box.y2 * scale.y)));
  };
  constexpr int fraction_bits = 4;
  const auto fine = [&](Point point) {
    const auto own = [](double pixels) { return cvRound(std::clamp(pixels - 0.5, -1e6, 1e6) * (1 << fraction_bits)); };
    return cv::Point(own(point.x * scale.x), own(point.y * scale.y));
  };
  // Boxes come last, so that no tint dulls them.
  for (const Shape& shape : all_shapes() | std::views::reverse) {
    for (const auto& [object, colour_index, caption] : annotations) {
      const auto [region, frame, lines, dots] = shape.is_in(object) ? shape.figure(object) : Figure();
      const cv::Scalar colour = colour_of(colour_index);
      if (region != nullptr) tint(picture, mask_bitmap(*region, scale, {picture.cols, picture.rows}), colour);
      if (frame) cv::rectangle(picture, outline(*frame).tl(), outline(*frame).br(), colour, line_weight(picture));
      for (const auto& [from, to] : lines)
        cv::line(picture, fine(from), fine(to), colour, line_weight(picture), cv::LINE_AA, fraction_bits);
      // A dark rim sets a dot off from any picture. A small object's dots must not hide it.
      const double radius = std::clamp(std::sqrt(outline(object.box).area()) / 40, 1.5, 3.0 * line_weight(picture));
      for (const Point dot : dots) {
        for (const auto& [size, ink] : {std::pair{radius + 1, cv::Scalar()}, {radius, colour}})
          cv::circle(picture, fine(dot), cvRound(size * (1 << fraction_bits)), ink, cv::FILLED, cv::LINE_AA,
                     fraction_bits);
      }
    }
  }
  std::vector<std::string> captions;
  for (const Annotation& annotation : annotations) captions.push_back(annotation.caption);
  const std::vector<cv::Mat> inks = lettered(captions, letter_pixels(picture));
  CaptionPlaces places(picture.size());
  for (size_t i = annotations.size(); i-- > 0;) {
    if (inks[i].empty()) continue;
    if (const cv::Rect place = places.take(inks[i].size(), outline(annotations[i].object.box)); !place.empty())
      print(picture(place), inks[i], colour_of(annotations[i].colour_index));
  }
}

void draw_counting_line(cv::Mat& picture, Size image_size, const CountingLine& line, std::span<const Legend> counts) {
  const cv::Point2f scale = scale_of(picture, image_size);
  const cv::Point2d from(line.from.x * scale.x, line.from.y * scale.y);
  const cv::Point2d to(line.to.x * scale.x, line.to.y * scale.y);
  cv::Point first = from, last = to;
  cv::clipLine(picture.size(), first, last);
  const cv::Point2d middle = cv::Point2d(first + last) / 2;
  const cv::Point2d forward =
      cv::Point2d(to.y - from.y, from.x - to.x) * (2.5 * letter_pixels(picture) / cv::norm(to - from));
  cv::line(picture, first, last, colour_of(-1), line_weight(picture) + 1, cv::LINE_AA);
  cv::arrowedLine(picture, middle, middle + forward, colour_of(-1), line_weight(picture) + 1, cv::LINE_AA, 0, 0.3);
  std::vector<std::string> texts;
  for (const Legend& one : counts) texts.push_back(one.text);
  int top = 0;
  for (size_t i = 0; const cv::Mat& ink : lettered(texts, letter_pixels(picture))) {
    const cv::Rect place = cv::Rect({0, top}, ink.size()) & cv::Rect({}, picture.size());
    if (!place.empty()) print(picture(place), ink, colour_of(counts[i++].colour_index));
    top += ink.rows;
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
