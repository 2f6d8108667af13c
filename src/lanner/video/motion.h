#pragma once

#include <array>
#include <optional>

#include "lanner/geometry/affine.h"

namespace lanner {

/// A box as a frame shows it. Where the picture's border cuts it, the object may reach further.
struct Sighting {
  Box box;
  std::array<bool, 4> is_cut{};  ///< at x1, y1, x2 and y2

  /// `picture` is empty where its size is not known.
  static Sighting of(const Box& box, Size picture);

  Sighting moved(Point shift) const;
  /// Its box, lengthened past each cut side to the size of `other`.
  Box completed_like(const Box& other) const;
};

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(Point a, double factor) { return {a.x * factor, a.y * factor}; }
inline double length_of(Point step) { return std::hypot(step.x, step.y); }

inline Point centre_of(const Box& box) { return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2}; }
/// The side of a square of its area, and at least 1.
inline double side_of(const Box& box) { return std::sqrt(std::max(1.0F, box.area())); }

/// Kalman filters of a box that moves at a steady speed. Their noise is for each look, however far apart those are, and
/// grows with the distance that the box moves in one.
class BoxMotion {
 public:
  explicit BoxMotion(const Sighting& first);

  /// Where it should be now.
  Sighting expected() const;
  /// In pixels a second. Nothing until it has been seen twice.
  std::optional<Point> velocity() const;

  /// Goes on to the next look. A box that was not seen in the last keeps its size.
  void predict(double seconds, bool was_seen);
  /// With `is_a_leap`, it has not kept its speed, and takes a new one from where it was last seen.
  void correct(const Sighting& seen, bool is_a_leap);

 private:
  /// Of one coordinate.
  struct Filter {
    double position = 0;
    double speed = 0;
    double position_variance = 0;
    double covariance = 0;
    double speed_variance = 0;

    void predict(double seconds, double jitter, double swerve);
    void correct(double seen, double noise);
  };

  double side(size_t axis) const { return std::max(1.0, filters_.at(2 + axis).position); }

  std::array<Filter, 4> filters_;  ///< of the centre's x and y, the width and the height
  std::array<bool, 4> is_cut_;     ///< along an axis on which it has never been seen whole
  bool has_velocity_ = false;
  double look_seconds_ = 0;  ///< between the last two looks
  double unseen_seconds_ = 0;
};

}  // namespace lanner
