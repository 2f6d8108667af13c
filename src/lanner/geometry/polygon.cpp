#include "lanner/geometry/polygon.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// One step of Sutherland-Hodgman: keeps the side where `sign * (coordinate - limit)` is not positive.
Polygon clip_side(const Polygon& polygon, size_t axis, float limit, float sign) {
  Polygon kept;
  for (size_t i = 0; i + 1 < polygon.size(); i += 2) {
    const size_t next = (i + 2) % polygon.size();
    const double from = sign * (polygon[i + axis] - limit);
    const double to = sign * (polygon[next + axis] - limit);
    if (from <= 0) kept.insert(kept.end(), {polygon[i], polygon[i + 1]});
    if (from * to >= 0) continue;
    const size_t other = 1 - axis;
    const auto crossing = static_cast<float>(std::lerp(polygon[i + other], polygon[next + other], from / (from - to)));
    kept.insert(kept.end(), {axis == 0 ? limit : crossing, axis == 0 ? crossing : limit});
  }
  return kept;
}

}  // namespace

float polygons_area(const Polygons& parts) {
  double total = 0;
  for (const Polygon& part : parts) {
    double twice = 0;
    for (size_t i = 0, previous = part.size() - 2; i + 1 < part.size(); previous = i, i += 2) {
      twice += static_cast<double>(part[previous]) * part[i + 1] - static_cast<double>(part[i]) * part[previous + 1];
    }
    total += std::abs(twice) / 2;
  }
  return static_cast<float>(total);
}

Box polygons_bounds(const Polygons& parts) {
  constexpr float far = std::numeric_limits<float>::max();
  Box box{far, far, -far, -far};
  for (const Polygon& part : parts) {
    for (size_t i = 0; i + 1 < part.size(); i += 2) {
      box = {std::min(box.x1, part[i]), std::min(box.y1, part[i + 1]), std::max(box.x2, part[i]),
             std::max(box.y2, part[i + 1])};
    }
  }
  return box.x1 <= box.x2 ? box : Box{};
}

Polygon box_outline(const Box& box) { return {box.x1, box.y1, box.x2, box.y1, box.x2, box.y2, box.x1, box.y2}; }

Rle rasterise(const Polygons& parts, Size size) {
  std::vector<Span> spans;
  std::vector<int64_t> crossings;
  for (const Polygon& part : parts) {
    crossings.clear();
    for (size_t i = 0, previous = part.size() - 2; i + 1 < part.size(); previous = i, i += 2) {
      const double x0 = part[previous];
      const double y0 = part[previous + 1];
      const double x1 = part[i];
      const double y1 = part[i + 1];
      const int64_t end = first_centre_from(std::max(x0, x1), size.width);
      for (int64_t column = first_centre_from(std::min(x0, x1), size.width); column < end; ++column) {
        const double y = y0 + (y1 - y0) * (static_cast<double>(column) + 0.5 - x0) / (x1 - x0);
        crossings.push_back(column * size.height + first_centre_from(y, size.height));
      }
    }
    std::ranges::sort(crossings);
    for (size_t i = 0; i + 1 < crossings.size(); i += 2) spans.push_back({crossings[i], crossings[i + 1]});
  }
  return rle_from_spans(std::move(spans), size);
}

Polygon clip(const Polygon& polygon, Size size) {
  Polygon inside = clip_side(clip_side(polygon, 0, 0, -1), 1, 0, -1);
  inside = clip_side(clip_side(inside, 0, static_cast<float>(size.width), 1), 1, static_cast<float>(size.height), 1);
  return inside.size() >= 6 ? inside : Polygon{};
}

}  // namespace lanner
