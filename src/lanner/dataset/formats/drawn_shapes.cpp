#include "lanner/dataset/formats/drawn_shapes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lanner/dataset/input/limits.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

bool is_drawable(const Polygon& points) {
  return points.size() % 2 == 0 && std::ranges::all_of(points, [](float value) { return std::abs(value) < 1e9F; });
}

Rle runs_of(Mask mask, Size size) {
  if (auto* parts = std::get_if<Polygons>(&mask)) std::erase_if(*parts, std::not_fn(is_drawable));
  return to_rle(mask, size);
}

}  // namespace

std::array<float, 4> corners_around(const Polygon& points) {
  if (points.empty() || !is_drawable(points)) return {NAN, NAN, NAN, NAN};
  const Box box = polygons_bounds({points});
  return {box.x1, box.y1, box.x2, box.y2};
}

bool is_upright(const Polygon& corners) {
  const auto box = corners_around(corners);
  for (size_t i = 0; i < corners.size(); ++i) {
    if (corners[i] != box.at(i % 2) && corners[i] != box.at(i % 2 + 2)) return false;
  }
  return true;
}

Box extent_of(const Label& shape) {
  if (shape.numbers) return box_from_numbers(*shape.numbers, "xyxy");
  if (const auto* rle = std::get_if<Rle>(&shape.mask)) return rle_bounds(*rle);
  const auto* parts = std::get_if<Polygons>(&shape.mask);
  return parts != nullptr ? polygons_bounds(*parts) : Box{};
}

Polygon ellipse_outline(double x, double y, double radius_x, double radius_y, double radians) {
  // A multiple of four vertices keeps an upright ellipse's box exact.
  const double root = std::sqrt(std::max(radius_x, radius_y));
  const int count = 4 * (std::isfinite(root) ? static_cast<int>(std::clamp(2 * root, 8.0, 256.0)) : 1);
  Polygon outline;
  for (int i = 0; i < count; ++i) {
    const double angle = 2 * std::numbers::pi * i / count;
    const double along = radius_x * std::cos(angle);
    const double across = radius_y * std::sin(angle);
    outline.insert(outline.end(), {static_cast<float>(x + along * std::cos(radians) - across * std::sin(radians)),
                                   static_cast<float>(y + along * std::sin(radians) + across * std::cos(radians))});
  }
  return outline;
}

Mask outline_in(const fs::path& file, Polygon points) {
  limits::require_within(std::ssize(points) / 2, limits::vertices, "vertices in one object", file);
  return Polygons{std::move(points)};
}

void ShapeGroups::add(Label shape, const std::string& group) {
  std::vector<Label>& labels = record_.labels;
  const size_t index =
      group.empty() ? labels.size() : objects_.try_emplace({shape.class_entry, group}, labels.size()).first->second;
  if (index == labels.size()) return labels.push_back(std::move(shape));

  Label& object = labels[index];
  object.crowd |= shape.crowd;
  if (object.has_corners() || shape.has_corners()) {
    Polygon corners;
    for (const Label* part : {&object, &shape}) {
      if (part->numbers)
        std::ranges::copy(part->has_corners() ? part->finer->corners : box_outline(extent_of(*part)),
                          std::back_inserter(corners));
    }
    object.finer_shapes().corners = std::move(corners);
  }
  if (object.numbers || shape.numbers) {
    const Box a = extent_of(object);
    const Box b = extent_of(shape);
    object.numbers = corners_around({a.x1, a.y1, a.x2, a.y2, b.x1, b.y1, b.x2, b.y2});
  }
  auto* parts = std::get_if<Polygons>(&object.mask);
  auto* more = std::get_if<Polygons>(&shape.mask);
  if (!has_mask(object.mask)) {
    object.mask = std::move(shape.mask);
  } else if (parts != nullptr && more != nullptr) {
    parts->push_back(std::move(more->front()));
  } else if (has_mask(shape.mask)) {
    object.mask = rle_union(runs_of(std::move(object.mask), size_), runs_of(std::move(shape.mask), size_));
  }
}

std::multimap<std::string, size_t> ShapeGroups::members() const {
  std::multimap<std::string, size_t> members;
  for (const auto& [key, index] : objects_) members.emplace(key.second, index);
  return members;
}

}  // namespace lanner
