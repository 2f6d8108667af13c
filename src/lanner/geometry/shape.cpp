#include "lanner/geometry/shape.h"

#include <fmt/ranges.h>

#include <numbers>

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

/// To a power of two, so that x + width is exact.
double rounded(double pixels) { return std::round(pixels * 64) / 64; }

void add_box_json(const Instance& object, Json& row) {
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

// Keypoints.

Instance pose_as_truth(const Instance& label, Size /*image*/) {
  const bool states_area = label.pose && label.pose->area > 0;
  return {.box = label.box,
          .area = states_area ? label.pose->area : static_cast<float>(Pose::area_in_box * label.box.area()),
          .crowd = label.crowd || !label.pose,
          .pose = label.pose};
}

double pose_overlap(const Instance& found, double /*own*/, const Instance& truth, double /*theirs*/) {
  if (!found.pose || !found.pose->skeleton) return 0;
  if (truth.pose) return oks(*found.pose, *truth.pose, truth.box, truth.area);
  const Pose none{found.pose->skeleton, std::vector<Keypoint>(found.pose->points.size())};
  return oks(*found.pose, none, truth.box, truth.area);
}

/// A point that leaves the frame is absent from it.
void warp_pose(const Instance& object, const Affine& map, Size frame, Warped& result) {
  const std::shared_ptr<const Pose> moved = object.crowd ? nullptr : map * *object.pose;
  if (!moved) return;
  Pose pose = *moved;
  for (Keypoint& point : pose.points) {
    const Box place{point.x, point.y, point.x, point.y};
    if (greatest_gap(clip(place, frame), place) > 1) point.score = 0;
  }
  if (std::ranges::any_of(pose.points, &Keypoint::is_there))
    result.object.pose = std::make_shared<Pose>(std::move(pose));
}

/// Each point is taken from the piece that is surest of it.
void join_poses(Instance& whole, const Instance& piece) {
  Pose pose = *whole.pose;
  for (size_t i = 0; i < pose.points.size(); ++i)
    pose.points[i] = std::ranges::max(pose.points[i], piece.pose->points.at(i), {}, &Keypoint::score);
  whole.pose = std::make_shared<Pose>(std::move(pose));
}

void add_pose_json(const Instance& object, Json& row) {
  Json& numbers = row["keypoints"] = Json::array();
  for (const auto& [x, y, score] : object.pose->points) {
    for (const double number : {rounded(x), rounded(y), std::round(score * 1e4) / 1e4}) numbers.push_back(number);
  }
}

std::string pose_text(const Instance& object) {
  std::string text;
  for (const auto& [x, y, score] : object.pose->points)
    text += score > 0 ? fmt::format(" {:.2f},{:.2f},{}", x, y, score) : " -";
  return text;
}

Figure pose_figure(const Instance& object) {
  const auto& [skeleton, points, area] = *object.pose;
  Figure figure;
  if (!skeleton) return figure;
  for (const Keypoint& point : points) {
    if (point.is_there()) figure.dots.push_back({point.x, point.y});
  }
  for (const auto& [one, other] : skeleton->edges) {
    const Keypoint &from = points[one], &to = points[other];
    if (from.is_there() && to.is_there()) figure.lines.push_back({Point{from.x, from.y}, Point{to.x, to.y}});
  }
  return figure;
}

// Oriented boxes. An object without one is taken to stand upright.

OrientedBox oriented_of(const Instance& object) { return object.oriented.value_or(turned(object.box)); }

double oriented_overlap(const Instance& found, double own, const Instance& truth, double theirs) {
  const OrientedBox a = oriented_of(found), b = oriented_of(truth);
  if (std::max(std::abs(a.x - b.x), std::abs(a.y - b.y)) > (a.width + a.height + b.width + b.height) / 2) return 0;
  const double shared = intersection_area(a, b);
  return shared > 0 ? shared / (truth.crowd ? own : own + theirs - shared) : 0;
}

/// It keeps its shape where the frame cuts it.
void warp_oriented(const Instance& object, const Affine& map, Size frame, Warped& result) {
  const OrientedBox moved = map * oriented_of(object);
  result.object.box = result.box = clip(bounds_of(moved), frame);
  if (object.crowd) return;
  result.object.oriented = moved;
  const Box whole{0, 0, static_cast<float>(frame.width), static_cast<float>(frame.height)};
  result.visible_share = intersection_area(moved, turned(whole)) / moved.area();
}

bool oriented_differ_in(const Box& window, const Instance& one, const Instance& other) {
  const OrientedBox a = oriented_of(one), b = oriented_of(other), seen = turned(window);
  return 3 * intersection_area(a, b) <= intersection_area(a, seen) + intersection_area(b, seen);
}

void join_oriented(Instance& whole, const Instance& piece) {
  std::vector<Point> corners;
  for (const OrientedBox& box : {oriented_of(whole), oriented_of(piece)})
    std::ranges::copy(corners_of(box), std::back_inserter(corners));
  whole.oriented = smallest_rectangle(corners).value_or(oriented_of(whole));
}

void add_oriented_json(const Instance& object, Json& row) {
  const OrientedBox box = oriented_of(object);
  const double degrees = std::round(box.radians * 180 / std::numbers::pi * 1000) / 1000;
  row["obb"] = {rounded(box.x), rounded(box.y), rounded(box.width), rounded(box.height), degrees < 90 ? degrees : -90};
}

std::string oriented_text(const Instance& object) {
  const OrientedBox box = oriented_of(object);
  return fmt::format(" {:.2f} {:.2f} {:.2f} {:.2f} {:.3f}", box.x, box.y, box.width, box.height, box.radians);
}

Figure oriented_figure(const Instance& object) {
  const auto [a, b, c, d] = corners_of(oriented_of(object));
  return {.lines = {{a, b}, {b, c}, {c, d}, {d, a}}};
}

Affine shift_by(int x, int y) { return {1, 1, 1.0 * x, 1.0 * y}; }

bool never_differ(const Box& /*window*/, const Instance& /*one*/, const Instance& /*other*/) { return false; }

/// In the order of Task. A function is called only for objects that have the shape, unless it says otherwise.
constexpr std::array shape_table{
    Shape{.task = Task::boxes,
          .name = "box",
          .plural = "boxes",
          .key = "bbox",
          .labels = "boxes",
          .is_in = [](const Instance&) { return true; },
          .warp = warp_box,
          .shift = [](Instance& one, int x, int y, Size) { one.box = shift_by(x, y) * one.box; },
          .differs_in = never_differ,
          .join = join_boxes,
          .add_json = add_box_json,
          .text = box_text,
          .figure = [](const Instance& one) { return one.oriented ? Figure() : Figure{.frame = one.box}; }},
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
          .figure = [](const Instance& one) { return Figure{.region = &one.mask}; }},
    Shape{.task = Task::keypoints,
          .name = "keypoint",
          .plural = "keypoints",
          .key = "keypoints",
          .column_prefix = "keypoint_",
          .labels = "keypoints",
          .yolo_task = "pose",
          .is_in = [](const Instance& one) { return one.pose != nullptr; },
          .remove = [](Instance& one) { one.pose = nullptr; },
          .as_truth = pose_as_truth,
          .area = [](const Instance& one) -> double { return one.pose ? bounds_of(*one.pose).area() : 0; },
          .overlap = pose_overlap,
          .warp = warp_pose,
          .shift = [](Instance& one, int x, int y, Size) { one.pose = shift_by(x, y) * *one.pose; },
          .differs_in = never_differ,
          .join = join_poses,
          .add_json = add_pose_json,
          .text = pose_text,
          .figure = pose_figure},
    Shape{.task = Task::oriented,
          .name = "oriented box",
          .plural = "oriented boxes",
          .key = "obb",
          .column_prefix = "obb_",
          .labels = "turned boxes or outlines",
          .yolo_task = "obb",
          .is_in = [](const Instance& one) { return one.oriented.has_value(); },
          .remove = [](Instance& one) { one.oriented.reset(); },
          .as_truth =
              [](const Instance& label, Size) {
                const OrientedBox box = oriented_of(label);
                return Instance{.box = label.box, .area = box.area(), .crowd = label.crowd, .oriented = box};
              },
          .area = [](const Instance& one) { return double{oriented_of(one).width} * oriented_of(one).height; },
          .overlap = oriented_overlap,
          .warp = warp_oriented,
          .shift = [](Instance& one, int x, int y, Size) { one.oriented = shift_by(x, y) * oriented_of(one); },
          .differs_in = oriented_differ_in,
          .join = join_oriented,
          .add_json = add_oriented_json,
          .text = oriented_text,
          .figure = oriented_figure}};

}  // namespace

std::span<const Shape> all_shapes() { return shape_table; }

const Shape& shape_of(Task task) { return shape_table.at(static_cast<size_t>(task)); }

const Shape& box_shape() { return shape_table[0]; }

bool task_has(Task task, const Shape& shape) { return &shape == &box_shape() || shape.task == task; }

Json shapes_json(Task task) {
  Json json;
  for (const Shape& shape : all_shapes().subspan(1))
    json[std::string(task_names.at(static_cast<size_t>(shape.task)))] = task_has(task, shape);
  return json;
}

float iou(const Instance& one, const Instance& other) {
  const float upright = iou(one.box, other.box);
  return upright > 0 && one.oriented && other.oriented ? static_cast<float>(iou(*one.oriented, *other.oriented))
                                                       : upright;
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
