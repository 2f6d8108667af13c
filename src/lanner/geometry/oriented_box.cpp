#include "lanner/geometry/oriented_box.h"

#include <numbers>
#include <vector>

namespace lanner {
namespace {

constexpr double quarter_turn = std::numbers::pi / 2;

OrientedBox from_doubles(Point centre, double width, double height, double radians) {
  return {static_cast<float>(centre.x), static_cast<float>(centre.y), static_cast<float>(width),
          static_cast<float>(height), static_cast<float>(radians)};
}

/// Positive where a, b and c turn clockwise.
double turn_of(Point a, Point b, Point c) { return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x); }

/// The part of a convex polygon on which `depth` is not negative.
std::vector<Point> part_where(const std::vector<Point>& polygon, const auto& depth) {
  std::vector<Point> part;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Point from = polygon[i], to = polygon[(i + 1) % polygon.size()];
    const double before = depth(from), after = depth(to);
    if (before >= 0) part.push_back(from);
    if ((before >= 0) == (after >= 0)) continue;
    const double share = before / (before - after);
    part.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)});
  }
  return part;
}

/// Andrew's monotone chain.
std::vector<Point> convex_hull(std::vector<Point> points) {
  std::ranges::sort(points, {}, [](Point point) { return std::pair(point.x, point.y); });
  std::vector<Point> hull;
  for (int half = 0; half < 2 && !points.empty(); ++half) {
    const size_t start = hull.size();
    for (const Point point : points) {
      while (hull.size() >= start + 2 && turn_of(hull[hull.size() - 2], hull.back(), point) <= 0) hull.pop_back();
      hull.push_back(point);
    }
    hull.pop_back();
    std::ranges::reverse(points);
  }
  return hull;
}

}  // namespace

OrientedBox turned(const Box& box, double radians) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height(), static_cast<float>(radians)};
}

OrientedBox canonical(const OrientedBox& box) {
  const bool stands = box.height > box.width;
  double radians = std::remainder(box.radians + (stands ? quarter_turn : 0), std::numbers::pi);
  // The nearest float to a quarter turn lies past it.
  if (std::abs(radians) > quarter_turn - 1e-6) radians = -quarter_turn + 1e-7;
  return from_doubles({box.x, box.y}, stands ? box.height : box.width, stands ? box.width : box.height, radians);
}

OrientedBox form_nearest(const OrientedBox& box, double radians) {
  const double turns = std::round((radians - box.radians) / quarter_turn);
  const bool swaps = std::fmod(turns, 2) != 0;
  return from_doubles({box.x, box.y}, swaps ? box.height : box.width, swaps ? box.width : box.height,
                      box.radians + turns * quarter_turn);
}

std::array<Point, 4> corners_of(const OrientedBox& box) {
  const Affine map = Affine{1, 1, box.x, box.y} * Affine::rotation(box.radians, {});
  const double across = box.width / 2.0, down = box.height / 2.0;
  return {map.map({-across, -down}), map.map({across, -down}), map.map({across, down}), map.map({-across, down})};
}

Box bounds_of(const OrientedBox& box) { return Affine::rotation(box.radians, {box.x, box.y}) * box.unturned(); }

OrientedBox operator*(const Affine& map, const OrientedBox& any_form) {
  const OrientedBox box = canonical(any_form);
  const double across = std::cos(double{box.radians}), down = std::sin(double{box.radians});
  const Point side{map.scale_x * across + map.x_from_y * down, map.y_from_x * across + map.scale_y * down};
  const double stretch = std::hypot(side.x, side.y);
  return canonical(from_doubles(map.map({box.x, box.y}), box.width * stretch,
                                box.height * std::abs(map.determinant()) / stretch, std::atan2(side.y, side.x)));
}

double intersection_area(const OrientedBox& a, const OrientedBox& b) {
  const Affine b_from_image = Affine::rotation(-b.radians, {}) * Affine{1, 1, -b.x, -b.y};
  std::vector<Point> part;
  for (const Point corner : corners_of(a)) part.push_back(b_from_image.map(corner));
  for (const double sign : {1.0, -1.0}) {
    part = part_where(part, [&](Point point) { return b.width / 2.0 - sign * point.x; });
    part = part_where(part, [&](Point point) { return b.height / 2.0 - sign * point.y; });
  }
  double twice = 0;
  for (size_t i = 2; i < part.size(); ++i) twice += turn_of(part[0], part[i - 1], part[i]);
  return std::abs(twice) / 2;
}

double iou(const OrientedBox& a, const OrientedBox& b) {
  const double shared = intersection_area(a, b);
  return shared > 0 ? shared / (double{a.width} * a.height + double{b.width} * b.height - shared) : 0;
}

std::optional<OrientedBox> smallest_rectangle(std::span<const Point> points) {
  const std::vector<Point> hull = convex_hull({points.begin(), points.end()});
  std::optional<OrientedBox> best;
  for (size_t i = 0; hull.size() >= 3 && i < hull.size(); ++i) {
    const Point from = hull[i], to = hull[(i + 1) % hull.size()];
    const double radians = std::atan2(to.y - from.y, to.x - from.x);
    const Affine edge_from_image = Affine::rotation(-radians, {}) * Affine{1, 1, -from.x, -from.y};
    Point low, high;
    for (const Point corner : hull) {
      const Point own = edge_from_image.map(corner);
      low = {std::min(low.x, own.x), std::min(low.y, own.y)};
      high = {std::max(high.x, own.x), std::max(high.y, own.y)};
    }
    const OrientedBox box = from_doubles(edge_from_image.inverse().map({(low.x + high.x) / 2, (low.y + high.y) / 2}),
                                         high.x - low.x, high.y - low.y, radians);
    if (box.area() > 0 && (!best || box.area() < best->area())) best = canonical(box);
  }
  return best;
}

}  // namespace lanner
