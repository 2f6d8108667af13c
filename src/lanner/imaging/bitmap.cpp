#include "lanner/imaging/bitmap.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <cmath>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

constexpr size_t most_instances = 65535;
constexpr int64_t fewest_fringes = 4;

/// The first of `to` samples whose centre lies at or past pixel edge `edge` of `from`.
int sample_from(int64_t edge, int from, int to) {
  return static_cast<int>(std::ceil(static_cast<double>(edge) * to / from - 0.5));
}

uint64_t value_at(const cv::Mat& values, int x, int y) {
  uint64_t value = 0;
  const uint8_t* bytes = values.ptr(y, x);
  for (size_t i = values.elemSize(); i > 0; --i) value = value << 8 | bytes[i - 1];
  return value;
}

struct Group {
  std::vector<PixelSpan> spans;
  int64_t pixels = 0;
  int64_t touching = 0;  ///< pixels beside another object
};

}  // namespace

cv::Mat bitmap_from_rle(const Rle& rle, Size size) {
  cv::Mat bitmap(size.height, size.width, CV_8U, cv::Scalar(0));
  const int64_t height = rle.size.height;
  for (const PixelSpan& span : rle_spans(rle)) {
    for (int64_t column = span.begin / height; column * height < span.end; ++column) {
      const int left = sample_from(column, rle.size.width, size.width);
      const int right = sample_from(column + 1, rle.size.width, size.width);
      const int top = sample_from(std::max<int64_t>(span.begin - column * height, 0), rle.size.height, size.height);
      const int bottom = sample_from(std::min(span.end - column * height, height), rle.size.height, size.height);
      for (int y = top; y < bottom && left < right; ++y) std::fill_n(bitmap.ptr(y, left), right - left, 255);
    }
  }
  return bitmap;
}

Rle rle_from_bitmap(const cv::Mat& bitmap, cv::Point origin, Size size) {
  const cv::Rect inside = cv::Rect(origin, bitmap.size()) & cv::Rect(0, 0, size.width, size.height);
  std::vector<PixelSpan> spans;
  for (int x = inside.x; x < inside.br().x; ++x) {
    for (int y = inside.y; y < inside.br().y; ++y) {
      if (bitmap.at<uint8_t>(y - origin.y, x - origin.x) == 0) continue;
      const int64_t position = int64_t{x} * size.height + y;
      if (spans.empty() || spans.back().end != position) spans.push_back({position, position});
      ++spans.back().end;
    }
  }
  return rle_from_spans(std::move(spans), size);
}

Polygons outlines_from_rle(const Rle& rle) {
  // Traced at three times the size, a pixel's edge samples round to its true corners.
  const Box bounds = rle_bounds(rle);
  const cv::Rect area(cv::Point2f(bounds.x1, bounds.y1), cv::Point2f(bounds.x2, bounds.y2));
  if (area.empty()) return {};
  cv::Mat enlarged;
  cv::resize(bitmap_from_rle(rle, rle.size)(area), enlarged, {}, 3, 3, cv::INTER_NEAREST);
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(enlarged, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
  Polygons parts;
  for (auto& contour : contours) {
    for (cv::Point& point : contour) point = area.tl() + cv::Point((point.x + 1) / 3, (point.y + 1) / 3);
    contour.erase(std::unique(contour.begin(), contour.end()), contour.end());
    Polygon& part = parts.emplace_back();
    for (const cv::Point2f point : contour) part.insert(part.end(), {point.x, point.y});
  }
  return parts;
}

Polygons rough_outlines(const Rle& rle) {
  const double speck = static_cast<double>(rle_area(rle)) / 50;
  Polygons parts;
  for (const Polygon& exact : outlines_from_rle(rle)) {
    const cv::Mat points = cv::Mat(exact).reshape(2);
    std::vector<cv::Point2f> corners;
    cv::approxPolyDP(points, corners, std::max(1.0, cv::arcLength(points, true) / 300), true);
    if (corners.size() < 3 || cv::contourArea(corners) < speck) continue;
    Polygon& part = parts.emplace_back();
    for (const cv::Point2f corner : corners) part.insert(part.end(), {corner.x, corner.y});
  }
  return parts;
}

InstanceMap split_instances(const cv::Mat& values, bool known) {
  InstanceMap map{.size = {values.cols, values.rows}};
  std::map<uint64_t, Group> groups;
  const cv::Rect image(0, 0, values.cols, values.rows);
  for (int x = 0; x < values.cols && groups.size() <= most_instances; ++x) {
    Group* group = nullptr;
    uint64_t above = 0;
    for (int y = 0; y < values.rows; ++y) {
      const uint64_t value = value_at(values, x, y);
      const bool starts = std::exchange(above, value) != value;
      if (value == 0) continue;
      if (starts) {
        const int64_t position = int64_t{x} * values.rows + y;
        group = &groups[value];
        group->spans.push_back({position, position});
      }
      ++group->spans.back().end;
      ++group->pixels;
      const auto is_other = [&](cv::Point point) {
        const uint64_t neighbour = image.contains(point) ? value_at(values, point.x, point.y) : 0;
        return neighbour != 0 && neighbour != value;
      };
      if (is_other({x - 1, y}) || is_other({x + 1, y}) || is_other({x, y - 1}) || is_other({x, y + 1}))
        ++group->touching;
    }
  }
  map.values = std::ssize(groups);
  const auto fringes = std::ranges::count_if(
      groups, [](const auto& entry) { return entry.second.touching * 10 >= entry.second.pixels * 9; });
  map.smoothed = groups.size() > most_instances || (!known && fringes >= fewest_fringes && 2 * fringes > map.values);
  if (map.smoothed) return map;
  for (auto& [value, group] : groups) map.instances[value] = rle_from_spans(std::move(group.spans), map.size);
  return map;
}

std::vector<Rle> regions_of(const Rle& rle) {
  const Box bounds = rle_bounds(rle);
  const cv::Rect area(cv::Point2f(bounds.x1, bounds.y1), cv::Point2f(bounds.x2, bounds.y2));
  if (area.empty()) return {};
  const Size size{area.width, area.height};
  cv::Mat numbers;
  if (cv::connectedComponents(bitmap_from_rle(rle_placed(rle, -area.x, -area.y, size), size), numbers) <= 2)
    return {rle};
  std::vector<Rle> regions;
  for (const auto& [number, part] : split_instances(numbers, true).instances)
    regions.push_back(rle_placed(part, area.x, area.y, rle.size));
  return regions.empty() ? std::vector{rle} : regions;
}

}  // namespace lanner
