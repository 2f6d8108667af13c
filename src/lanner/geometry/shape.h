#pragma once

#include <optional>
#include <span>

#include "lanner/base/json.h"
#include "lanner/geometry/affine.h"
#include "lanner/geometry/instance.h"

namespace lanner {

/// An object as it falls on a frame.
struct Warped {
  Instance object;           ///< with a box that is rebuilt from its finer shape where it is turned or cut
  double visible_share = 0;  ///< by that shape, where it has one
  Box box;                   ///< these two are of its box alone
  float box_share = 0;
  std::optional<Box> outline;  ///< the bounds of what is left of a finer shape, which may be nothing
};

/// What is drawn of one shape of an object.
struct Figure {
  const Mask* region = nullptr;  ///< tinted
  std::optional<Box> frame;
  std::vector<std::array<Point, 2>> lines;
  std::vector<Point> dots;
};

/// All that is particular to one way of telling where an object is. Every object has a box, and may have finer shapes.
/// A new one is a Task, a member of Instance, and a row in shape.cpp.
struct Shape {
  Task task;
  std::string_view name;
  std::string_view plural;
  std::string_view key;            ///< COCO's name, under which its figures stand
  std::string_view column_prefix;  ///< of those figures in logs and events
  std::string_view labels;         ///< what people draw for it
  std::string_view yolo_task;      ///< empty where YOLO's files name none

  bool (*is_in)(const Instance&);
  void (*remove)(Instance&);

  // Evaluation. These are null for boxes, which are compared from a compact list: see box_overlap.

  /// A label in the form in which it is compared. One without the shape becomes a region to ignore.
  Instance (*as_truth)(const Instance& label, Size image);
  double (*area)(const Instance&);
  /// With a crowd region, the intersection over the detection's own area. It may be 0 wherever it is under a half.
  double (*overlap)(const Instance& found, double found_area, const Instance& truth, double truth_area);

  // Moving between frames.

  void (*warp)(const Instance& object, const Affine& frame_from_image, Size frame, Warped& result);
  /// By whole pixels, into an image that holds it.
  void (*shift)(Instance& object, int x, int y, Size image);

  // Suppression, and the merging of tiles.

  /// Whether the model has told objects of one class apart by this shape, so that their boxes may overlap.
  bool separates_objects;
  /// Whether two detections whose boxes agree in `window` are of different objects all the same.
  bool (*differs_in)(const Box& window, const Instance& one, const Instance& other);
  void (*join)(Instance& whole, const Instance& piece);

  /// Adds its keys to a row of predictions.json.
  void (*add_json)(const Instance&, Json& row);
  /// For the digest by which a run knows its labels, so it never changes.
  std::string (*text)(const Instance&);
  Figure (*figure)(const Instance&);
};

/// The box first. Pointers into it have that order.
std::span<const Shape> all_shapes();
/// The finest that the task has, by which its models are judged.
const Shape& shape_of(Task task);
const Shape& box_shape();
/// Whether a model for the task gives this shape.
bool task_has(Task task, const Shape& shape);
/// For each finer shape, by its task's name, whether the task has it.
Json shapes_json(Task task);

/// How much two objects overlap, from 0 to 1: by their oriented boxes where both have one, and else by their boxes.
float iou(const Instance& one, const Instance& other);

/// Removes the shapes that the task does not have.
void keep_shapes_of(Task task, Instance& object);
/// A crowd region keeps only its box. The result has no area or score.
Warped warp(const Instance& object, const Affine& frame_from_image, Size frame);
void shift(Instance& object, int x, int y, Size image);

}  // namespace lanner
