#pragma once

#include <map>

#include "lanner/dataset/labels.h"

// What people draw, as labels in the "xyxy" notation.
namespace lanner {

/// The box around points, which is NaN if one of them is.
std::array<float, 4> corners_around(const Polygon& points);

/// Whether four corners are those of a box that is not turned.
bool is_upright(const Polygon& corners);

/// Of its box, or else of its mask.
Box extent_of(const Label& shape);

/// Close enough that no chord strays a tenth of a pixel. It is turned clockwise, as y points down.
Polygon ellipse_outline(double x, double y, double radius_x, double radius_y, double radians = 0);

/// Throws `over-limit` for too many vertices.
Mask outline_in(const fs::path& file, Polygon points);

/// Adds an image's shapes to its record. Those of one class and group are one object.
class ShapeGroups {
 public:
  /// `size` is the image's, for where a group has a bitmap.
  ShapeGroups(ImageRecord& record, Size size) : record_(record), size_(size) {}

  /// A shape with an empty `group` is in none.
  void add(Label shape, const std::string& group);
  /// The indices of the record's labels, by their groups.
  std::multimap<std::string, size_t> members() const;

 private:
  ImageRecord& record_;
  Size size_;
  std::map<std::pair<int, std::string>, size_t> objects_;
};

}  // namespace lanner
