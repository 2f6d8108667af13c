#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace lanner {

/// Width and height in pixels.
struct Size {
  int width = 0;
  int height = 0;

  auto operator<=>(const Size&) const = default;
};

inline int64_t pixel_count(Size size) { return int64_t{size.width} * size.height; }

/// Corners in continuous pixel coordinates: pixel (0, 0) covers 0..1 on both axes.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  float area() const { return width() * height(); }
  bool operator==(const Box&) const = default;
};

inline float intersection_area(const Box& a, const Box& b) {
  return std::max(0.0F, std::min(a.x2, b.x2) - std::max(a.x1, b.x1)) *
         std::max(0.0F, std::min(a.y2, b.y2) - std::max(a.y1, b.y1));
}

/// Intersection over union; 0 for boxes that do not overlap, empty ones included.
inline float iou(const Box& a, const Box& b) {
  const float shared = intersection_area(a, b);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

/// How far apart two boxes are at the side where they differ most.
inline float greatest_gap(const Box& a, const Box& b) {
  return std::max({std::abs(a.x1 - b.x1), std::abs(a.y1 - b.y1), std::abs(a.x2 - b.x2), std::abs(a.y2 - b.y2)});
}

/// The first pixel whose centre is at or past `coordinate`, within 0..count.
inline int64_t first_centre_from(double coordinate, int count) {
  return static_cast<int64_t>(std::clamp(std::ceil(coordinate - 0.5), 0.0, static_cast<double>(count)));
}

inline Box clip(const Box& box, Size size) {
  const auto width = static_cast<float>(size.width);
  const auto height = static_cast<float>(size.height);
  return {std::clamp(box.x1, 0.0F, width), std::clamp(box.y1, 0.0F, height), std::clamp(box.x2, 0.0F, width),
          std::clamp(box.y2, 0.0F, height)};
}

}  // namespace lanner
