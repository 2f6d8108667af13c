#pragma once

#include <algorithm>

#include "lanner/geometry/box.h"

namespace lanner {

/// (x, y) -> (scale_x x + shift_x, scale_y y + shift_y), in continuous pixel coordinates. A negative scale mirrors.
/// Variables are named for their frames: `canvas_from_image`.
struct Affine {
  double scale_x = 1;
  double scale_y = 1;
  double shift_x = 0;
  double shift_y = 0;

  /// Maps the whole of `from` onto the whole of `to`.
  static Affine stretch(Size to, Size from) {
    return {static_cast<double>(to.width) / from.width, static_cast<double>(to.height) / from.height};
  }

  Affine inverse() const { return {1 / scale_x, 1 / scale_y, -shift_x / scale_x, -shift_y / scale_y}; }

  /// `first`, then this.
  Affine operator*(const Affine& first) const {
    return {scale_x * first.scale_x, scale_y * first.scale_y, scale_x * first.shift_x + shift_x,
            scale_y * first.shift_y + shift_y};
  }

  Box operator*(const Box& box) const {
    const auto x = [&](float value) { return static_cast<float>(scale_x * value + shift_x); };
    const auto y = [&](float value) { return static_cast<float>(scale_y * value + shift_y); };
    return {std::min(x(box.x1), x(box.x2)), std::min(y(box.y1), y(box.y2)), std::max(x(box.x1), x(box.x2)),
            std::max(y(box.y1), y(box.y2))};
  }
};

}  // namespace lanner
