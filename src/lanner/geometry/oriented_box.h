#pragma once

#include <array>
#include <optional>
#include <span>

#include "lanner/geometry/affine.h"

namespace lanner {

/// A rectangle that is turned clockwise about its centre. It may reach outside its image.
struct OrientedBox {
  float x = 0;  ///< of the centre
  float y = 0;
  float width = 0;
  float height = 0;
  float radians = 0;

  float area() const { return width * height; }
  /// As it lies before it is turned.
  Box unturned() const { return {x - width / 2, y - height / 2, x + width / 2, y + height / 2}; }
  bool operator==(const OrientedBox&) const = default;
};

/// An upright box, turned about its centre.
OrientedBox turned(const Box& box, double radians = 0);

/// The same rectangle, with the long side as its width and an angle from -pi/2 up to pi/2.
OrientedBox canonical(const OrientedBox& box);
/// The same rectangle, in the one of its four forms whose angle is nearest to `radians`.
OrientedBox form_nearest(const OrientedBox& box, double radians);

/// Clockwise, from the one that was top left.
std::array<Point, 4> corners_of(const OrientedBox& box);
Box bounds_of(const OrientedBox& box);

/// Canonical. Where the map would shear it, it keeps its long side and its area.
OrientedBox operator*(const Affine& map, const OrientedBox& box);

/// These two are exact, to rounding.
double intersection_area(const OrientedBox& a, const OrientedBox& b);
double iou(const OrientedBox& a, const OrientedBox& b);

/// The canonical rectangle of least area around finite points. Nothing where they lie on one line.
std::optional<OrientedBox> smallest_rectangle(std::span<const Point> points);

}  // namespace lanner
