#include "lanner/imaging/sketch.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <cmath>

#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

using SketchedPart = std::vector<cv::Point2f>;

/// From samples on a grid over its bounds, so that the image's size does not matter.
std::vector<SketchedPart> sampled_parts(const Rle& rle) {
  constexpr int cells = 160;
  const Box bounds = rle_bounds(rle);
  if (bounds.area() <= 0) return {};
  const float cell_width = bounds.width() / cells, cell_height = bounds.height() / cells;
  const std::vector<PixelSpan> spans = rle_spans(rle);
  cv::Mat columns = cv::Mat::zeros(cells, cells, CV_8U);
  for (int column = 0; column < cells; ++column) {
    const int64_t top =
        static_cast<int64_t>(bounds.x1 + (static_cast<float>(column) + 0.5F) * cell_width) * rle.size.height;
    const auto cell_at = [&](int64_t position) {
      const float y = std::clamp(static_cast<float>(position - top), bounds.y1, bounds.y2);
      return std::lround((y - bounds.y1) / cell_height);
    };
    for (auto span = std::ranges::upper_bound(spans, top, {}, &PixelSpan::end);
         span != spans.end() && span->begin < top + rle.size.height; ++span)
      std::fill(columns.ptr(column) + cell_at(span->begin), columns.ptr(column) + cell_at(span->end), 255);
  }
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(columns, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  std::vector<SketchedPart> parts;
  for (const auto& contour : contours) {
    SketchedPart& part = parts.emplace_back();
    for (const cv::Point& cell : contour) {
      part.emplace_back(bounds.x1 + (static_cast<float>(cell.y) + 0.5F) * cell_width,
                        bounds.y1 + (static_cast<float>(cell.x) + 0.5F) * cell_height);
    }
  }
  return parts;
}

std::vector<SketchedPart> parts_to_sketch(const Mask& mask) {
  if (const auto* rle = std::get_if<Rle>(&mask)) return sampled_parts(*rle);
  if (!has_mask(mask)) return {};
  std::vector<SketchedPart> parts;
  for (const Polygon& polygon : std::get<Polygons>(mask)) {
    SketchedPart& part = parts.emplace_back();
    for (size_t i = 0; i + 1 < polygon.size(); i += 2) part.emplace_back(polygon[i], polygon[i + 1]);
  }
  return parts;
}

}  // namespace

Polygons sketch_of(const Mask& mask) {
  std::vector<SketchedPart> parts = parts_to_sketch(mask);
  std::erase_if(parts, [](const SketchedPart& part) { return part.size() < 3; });
  std::ranges::stable_sort(parts, std::greater(), [](const SketchedPart& part) { return cv::contourArea(part); });
  parts.resize(std::min(parts.size(), most_sketched_parts));
  double tolerance_pixels = 0.75;
  while (true) {
    Polygons sketch;
    size_t corners = 0;
    for (const SketchedPart& part : parts) {
      SketchedPart fewer;
      cv::approxPolyDP(part, fewer, tolerance_pixels, true);
      if (fewer.size() < 3) continue;
      corners += fewer.size();
      Polygon& polygon = sketch.emplace_back();
      polygon.reserve(2 * fewer.size());
      for (const cv::Point2f& corner : fewer) polygon.insert(polygon.end(), {corner.x, corner.y});
    }
    if (corners <= most_sketched_corners) return sketch;
    tolerance_pixels *= 1.4;
  }
}

}  // namespace lanner
