#pragma once

#include <algorithm>
#include <cmath>

#include "lanner/geometry/box.h"

namespace lanner {

struct Point {
  double x = 0;
  double y = 0;
};

/// (x, y) -> (scale_x x + x_from_y y + shift_x, y_from_x x + scale_y y + shift_y), in continuous pixel coordinates.
/// A negative scale mirrors. Variables are named for their frames: `canvas_from_image`.
struct Affine {
  double scale_x = 1;
  double scale_y = 1;
  double shift_x = 0;
  double shift_y = 0;
  double x_from_y = 0;
  double y_from_x = 0;

  /// Maps the whole of `from` onto the whole of `to`.
  static Affine stretch(Size to, Size from) {
    return {static_cast<double>(to.width) / from.width, static_cast<double>(to.height) / from.height};
  }

  static Affine rotation(double radians, Point centre) {
    const Affine turn{std::cos(radians), std::cos(radians), centre.x, centre.y, -std::sin(radians), std::sin(radians)};
    return turn * Affine{1, 1, -centre.x, -centre.y};
  }

  double determinant() const { return scale_x * scale_y - x_from_y * y_from_x; }
  bool turns() const { return x_from_y != 0 || y_from_x != 0; }

  Affine inverse() const {
    const double area = determinant();
    const Affine linear{scale_y / area, scale_x / area, 0, 0, -x_from_y / area, -y_from_x / area};
    return linear * Affine{1, 1, -shift_x, -shift_y};
  }

  Point map(Point point) const {
    return {scale_x * point.x + x_from_y * point.y + shift_x, y_from_x * point.x + scale_y * point.y + shift_y};
  }

  /// `first`, then this.
  Affine operator*(const Affine& first) const {
    const Point shift = map({first.shift_x, first.shift_y});
    return {scale_x * first.scale_x + x_from_y * first.y_from_x,
            y_from_x * first.x_from_y + scale_y * first.scale_y,
            shift.x,
            shift.y,
            scale_x * first.x_from_y + x_from_y * first.scale_y,
            y_from_x * first.scale_x + scale_y * first.y_from_x};
  }

  /// The smallest box around the mapped one.
  Box operator*(const Box& box) const {
    return around(box, [](double a, double b) { return std::abs(a) + std::abs(b); });
  }

  /// The smallest box around the mapped ellipse that fills `box`. Few objects reach into their box's corners, so this
  /// is the better guess at a turned object's box.
  Box around_ellipse(const Box& box) const {
    return around(box, [](double a, double b) { return std::hypot(a, b); });
  }

 private:
  Box around(const Box& box, auto length) const {
    const double half_width = (double{box.x2} - box.x1) / 2;
    const double half_height = (double{box.y2} - box.y1) / 2;
    const Point centre = map({box.x1 + half_width, box.y1 + half_height});
    const double across = length(scale_x * half_width, x_from_y * half_height);
    const double down = length(y_from_x * half_width, scale_y * half_height);
    return {static_cast<float>(centre.x - across), static_cast<float>(centre.y - down),
            static_cast<float>(centre.x + across), static_cast<float>(centre.y + down)};
  }
};

}  // namespace lanner
