#include "lanner/geometry/shape.h"

#include <fmt/ranges.h>

#include "lanner/geometry/polygon.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

// Boxes.

void warp_box(const Instance& object, const Affine& map, Size frame, Warped& result) {
  const Box whole = object.crowd ? map * object.box : map.around_ellipse(object.box);
  result.object.box = result.box = clip(whole, frame);
  result.visible_share = result.box_share = result.box.area() / whole.area();
}

void join_boxes(Instance& whole, const Instance& piece) {
  const Box a = whole.box;
  const Box& b = piece.box;
  whole.box = {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

void add_box_json(const Instance& object, Json& row) {
  const auto rounded = [](double value) { return std::round(value * 64) / 64; };  // so that x + width is exact
  const double x = rounded(object.box.x1);
  const double y = rounded(object.box.y1);
  row["bbox"] = {x, y, rounded(object.box.x2) - x, rounded(object.box.y2) - y};
}

std::string box_text(const Instance& object) {
  return fmt::format(" {:.2f} {:.2f} {:.2f} {:.2f}", object.box.x1, object.box.y1, object.box.x2, object.box.y2);
}

// Masks.

Instance mask_as_truth(const Instance& label, Size image) {
  const bool is_outlined = has_mask(label.mask);
  return {.crowd = label.crowd || !is_outlined,
          .mask = coco_fill(is_outlined ? label.mask : Polygons{box_outline(label.box)}, image)};
}

double area_of_mask(const Instance& object) {
  if (const auto* parts = std::get_if<Polygons>(&object.mask)) return polygons_area(*parts);
  return object.rle() != nullptr ? static_cast<double>(rle_area(*object.rle())) : 0;
}

double mask_overlap(const Instance& found, double own, const Instance& truth, double theirs) {
  const auto end_of = [](const Rle& rle) {
    return pixel_count(rle.size) - (rle.runs.size() % 2 == 1 ? rle.runs.back() : 0);
  };
  if (own == 0 || 2 * theirs < own || (2 * own < theirs && !truth.crowd)) return 0;
  const Rle& a = std::get<Rle>(found.mask);
  const Rle& b = std::get<Rle>(truth.mask);
  if (a.runs[0] >= end_of(b) || b.runs[0] >= end_of(a)) return 0;
  const auto shared = static_cast<double>(rle_intersection(a, b));
  return shared / (truth.crowd ? own : own + theirs - shared);
}

void warp_mask(const Instance& object, const Affine& map, Size frame, Warped& result) {
  if (object.crowd) return;
  const Box reach = map * object.box;
  const bool is_cut = greatest_gap(clip(reach, frame), reach) > 0.5F;
  Rle mask = warp(object.mask, map, frame);
  const auto area = static_cast<double>(rle_area(mask));
  const Box outline = result.outline.emplace(rle_bounds(mask));
  if (is_cut || (map.turns() && area > 0)) result.object.box = outline;
  if (is_cut) result.visible_share = area / (area_of_mask(object) * std::abs(map.determinant()));
  if (area > 0) result.object.mask = std::move(mask);  // one too small to cover a pixel's centre has only its box
}

/// So it is with two sticks that cross.
bool masks_differ_in(const Box& window, const Instance& one, const Instance& other) {
  const Rle& a = std::get<Rle>(one.mask);
  const Rle& b = std::get<Rle>(other.mask);
  const Rle seen = to_rle(Polygons{box_outline(window)}, a.size);
  return 3 * rle_intersection(a, b) < std::min(rle_intersection(a, seen), rle_intersection(b, seen));
}

std::string mask_text(const Instance& object) {
  if (object.rle() != nullptr) return fmt::format(" {}", fmt::join(object.rle()->runs, ","));
  std::string text;
  for (const Polygon& part : std::get<Polygons>(object.mask)) text += fmt::format(" {:.2f}", fmt::join(part, ","));
  return text;
}

/// In the order of Task. A function is called only for objects that have the shape, unless it says otherwise.
constexpr std::array shape_table{
    Shape{.task = Task::boxes,
          .name = "box",
          .plural = "boxes",
          .key = "bbox",
          .labels = "boxes",
          .is_in = [](const Instance&) { return true; },
          .warp = warp_box,
          .shift = [](Instance& one, int x, int y, Size) { one.box = Affine{1, 1, 1.0 * x, 1.0 * y} * one.box; },
          .differs_in = [](const Box&, const Instance&, const Instance&) { return false; },
          .join = join_boxes,
          .add_json = add_box_json,
          .text = box_text,
          .figure = [](const Instance& one) { return Figure{.frame = one.box}; }},
    Shape{.task = Task::masks,
          .name = "mask",
          .plural = "masks",
          .key = "segm",
          .column_prefix = "mask_",
          .labels = "outlines",
          .yolo_task = "segment",
          .is_in = [](const Instance& one) { return has_mask(one.mask); },
          .remove = [](Instance& one) { one.mask = {}; },
          .as_truth = mask_as_truth,
          .area = area_of_mask,
          .overlap = mask_overlap,
          .warp = warp_mask,
          .shift = [](Instance& one, int x, int y, Size image) { one.mask = rle_placed(*one.rle(), x, y, image); },
          .separates_objects = true,
          .differs_in = masks_differ_in,
          .join = [](Instance& whole, const Instance& piece) { whole.mask = rle_union(*whole.rle(), *piece.rle()); },
          .add_json =
              [](const Instance& one, Json& row) {
                row.update({{"area", rle_area(*one.rle())}, {"segmentation", rle_json(*one.rle())}});
              },
          .text = mask_text,
          .figure = [](const Instance& one) { return Figure{.region = &one.mask}; }}};

}  // namespace

std::span<const Shape> all_shapes() { return shape_table; }

const Shape& shape_of(Task task) { return shape_table.at(static_cast<size_t>(task)); }

const Shape& box_shape() { return shape_table[0]; }

bool task_has(Task task, const Shape& shape) { return &shape == &box_shape() || shape.task == task; }

Json shapes_json(Task task) {
  Json json;
  for (const Shape& shape : all_shapes().subspan(1)) json[std::string(shape.plural)] = task_has(task, shape);
  return json;
}

void keep_shapes_of(Task task, Instance& object) {
  for (const Shape& shape : shape_table) {
    if (!task_has(task, shape)) shape.remove(object);
  }
}

Warped warp(const Instance& object, const Affine& frame_from_image, Size frame) {
  Warped result{{.class_index = object.class_index, .crowd = object.crowd}};
  for (const Shape& shape : shape_table) {
    if (shape.is_in(object)) shape.warp(object, frame_from_image, frame, result);
  }
  return result;
}

void shift(Instance& object, int x, int y, Size image) {
  for (const Shape& shape : shape_table) {
    if (shape.is_in(object)) shape.shift(object, x, y, image);
  }
}

}  // namespace lanner
