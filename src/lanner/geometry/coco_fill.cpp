#include "lanner/geometry/coco_fill.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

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

Rle coco_fill(std::span<const std::vector<double>> parts, Size size) {
  std::vector<Span> spans;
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
