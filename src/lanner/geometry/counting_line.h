#pragma once

#include <optional>

#include "lanner/geometry/affine.h"

namespace lanner {

/// A segment in a picture. Where it is drawn downwards, forward is from left to right.
struct CountingLine {
  Point from;
  Point to;

  double length() const { return std::hypot(to.x - from.x, to.y - from.y); }
  /// How far a point lies past the line, going forward.
  double beyond(Point point) const {
    return ((point.x - from.x) * (to.y - from.y) - (point.y - from.y) * (to.x - from.x)) / length();
  }
  /// Whether a step between points on its two sides passes between its ends.
  bool lies_across(Point start, Point end) const {
    const CountingLine step{start, end};
    return step.beyond(from) * step.beyond(to) <= 0;
  }
};

}  // namespace lanner
