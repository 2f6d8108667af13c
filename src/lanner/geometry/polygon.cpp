#include "lanner/geometry/polygon.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <ranges>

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

// Vertices snap to a grid five times finer than the pixels, and each edge is a digital line on it. A column of pixels
// changes colour where a line steps from the column's middle grid point to the next one.
constexpr int64_t fine = 5;
constexpr int64_t middle = 2;

struct GridPoint {
  int64_t x;
  int64_t y;
};

/// Not lround, which differs from pycocotools below zero.
int64_t snapped(double value) { return static_cast<int64_t>(std::trunc(std::clamp(value, -1e12, 1e12) + 0.5)); }

/// The lesser y of the two points between which the line steps from x to x + 1.
int64_t step_height(GridPoint a, GridPoint b, int64_t x) {
  const bool shallow = std::abs(b.x - a.x) >= std::abs(b.y - a.y);
  if (shallow ? a.x > b.x : a.y > b.y) std::swap(a, b);
  const auto along = [](int64_t from, int64_t to, int64_t length, int64_t step) {
    const double slope = static_cast<double>(to - from) / static_cast<double>(length);
    return snapped(static_cast<double>(from) + slope * static_cast<double>(step));
  };
  if (shallow) return std::min(along(a.y, b.y, b.x - a.x, x - a.x), along(a.y, b.y, b.x - a.x, x + 1 - a.x));
  const auto on_first_side = [&](int64_t step) { return (along(a.x, b.x, b.y - a.y, step) <= x) == (a.x <= x); };
  return a.y + *std::ranges::partition_point(std::views::iota(int64_t{0}, b.y - a.y + 1), on_first_side) - 1;
}

/// The first pixel whose middle grid point is at or past `position`, within 0..count.
int64_t first_middle_from(int64_t position, int count) {
  return std::clamp<int64_t>((position - middle + fine - 1) / fine, 0, count);
}

/// The number as a label file wrote it. Those with one decimal lie exactly between two grid points.
double as_written(float value) {
  std::array<char, 32> text{};
  double number = 0;
  std::from_chars(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr, number);
  return number;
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

std::optional<OrientedBox> smallest_rectangle(const Mask& mask) {
  std::vector<Point> points;
  if (const auto* parts = std::get_if<Polygons>(&mask)) {
    for (const Polygon& part : *parts) {
      for (size_t i = 0; i + 1 < part.size(); i += 2) points.push_back({part[i], part[i + 1]});
    }
  } else if (const auto* rle = std::get_if<Rle>(&mask)) {
    const int64_t height = rle->size.height;
    for (const auto [begin, end] : rle_spans(*rle)) {
      for (int64_t column = begin / height; column * height < end; ++column) {
        for (const int64_t y :
             {std::max<int64_t>(begin - column * height, 0), std::min(end - column * height, height)}) {
          for (const int64_t x : {column, column + 1})
            points.push_back({static_cast<double>(x), static_cast<double>(y)});
        }
      }
    }
  }
  return smallest_rectangle(points);
}

Polygon box_outline(const Box& box) { return {box.x1, box.y1, box.x2, box.y1, box.x2, box.y2, box.x1, box.y2}; }

Rle rasterise(const Polygons& parts, Size size) {
  std::vector<PixelSpan> spans;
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

Rle coco_fill(std::span<const std::vector<double>> parts, Size size) {
  std::vector<PixelSpan> spans;
  for (const std::vector<double>& part : parts) {
    const size_t count = part.size() / 2;
    const auto vertex = [&](size_t i) {
      return GridPoint{snapped(fine * part[2 * i]), snapped(fine * part[2 * i + 1])};
    };
    std::vector<int64_t> changes;
    for (size_t i = 0; i < count; ++i) {
      const GridPoint a = vertex(i);
      const GridPoint b = vertex((i + 1) % count);
      const int64_t end = first_middle_from(std::max(a.x, b.x), size.width);
      for (int64_t column = first_middle_from(std::min(a.x, b.x), size.width); column < end; ++column) {
        changes.push_back(column * size.height +
                          first_middle_from(step_height(a, b, fine * column + middle), size.height));
      }
    }
    std::ranges::sort(changes);
    for (size_t i = 0; i + 1 < changes.size(); i += 2) spans.push_back({changes[i], changes[i + 1]});
  }
  return rle_from_spans(std::move(spans), size);
}

Rle coco_fill(const Mask& mask, Size size) {
  const auto* outlines = std::get_if<Polygons>(&mask);
  if (outlines == nullptr) return to_rle(mask, size);
  std::vector<std::vector<double>> parts;
  for (const Polygon& outline : *outlines) {
    std::ranges::transform(outline, std::back_inserter(parts.emplace_back()), as_written);
  }
  return coco_fill(parts, size);
}

}  // namespace lanner
