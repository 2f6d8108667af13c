#include "lanner/dataset/tasks.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "lanner/base/units.h"
#include "lanner/dataset/labels.h"
#include "lanner/dataset/made_masks.h"
#include "lanner/dataset/training_objects.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

/// Four corners with right angles, as tools write a box where they must write an outline.
bool stands_for_a_box(const Instance& object, Rectangles meaning) {
  const auto* parts = std::get_if<Polygons>(&object.mask);
  if (meaning == Rectangles::outlines || parts == nullptr || parts->size() != 1) return false;
  const Polygon& p = parts->front();
  if (p.size() != 8 && (p.size() != 10 || p[0] != p[8] || p[1] != p[9])) return false;
  // Its diagonals are equal, and share their middle.
  const float diagonal = std::hypot(p[4] - p[0], p[5] - p[1]);
  const float gap = std::max(std::abs(diagonal - std::hypot(p[6] - p[2], p[7] - p[3])),
                             std::hypot(p[0] + p[4] - p[2] - p[6], p[1] + p[5] - p[3] - p[7]));
  const bool is_level = std::min(std::abs(p[2] - p[0]), std::abs(p[3] - p[1])) <= 0.01F * diagonal;
  return gap <= 0.01F * diagonal && (is_level || meaning == Rectangles::boxes);
}

bool is_aslant(const Instance& object) {
  return object.oriented && std::abs(std::remainder(object.oriented->radians, std::numbers::pi / 2)) > 1e-3;
}

/// Of the training objects.
struct ShapeCounts {
  int64_t objects = 0;
  int64_t masks = 0;
  int64_t rectangles = 0;  ///< masks that stand for boxes
  int64_t aslant = 0;
  int64_t poses = 0;
  int64_t with_skeleton = 0;

  bool are_rectangles() const { return masks > 0 && 20 * rectangles >= 19 * masks; }
  bool are_outlined() const { return 2 * masks > objects && !are_rectangles(); }
};

ShapeCounts count_shapes(const Dataset& dataset) {
  ShapeCounts counts;
  for_training_objects(dataset, [&](const LabelledImage& image, const Instance& object) {
    ++counts.objects;
    counts.masks += has_mask(object.mask) ? 1 : 0;
    counts.rectangles += !object.is_mask_made && stands_for_a_box(object, image.rectangles) ? 1 : 0;
    counts.aslant += is_aslant(object) ? 1 : 0;
    counts.poses += object.pose ? 1 : 0;
    counts.with_skeleton += dataset.classes[object.class_index].skeleton ? 1 : 0;
  });
  return counts;
}

/// A few turned boxes or points may be slips of the hand. Many objects with a skeleton have no point, as in COCO.
Task task_for(const ShapeCounts& counts) {
  const bool are_turned = counts.aslant > 0 && 20 * counts.aslant >= counts.objects;
  const bool are_outlined = counts.are_outlined() && counts.masks > counts.aslant;
  const int64_t rivals = are_outlined ? counts.masks : are_turned ? counts.aslant : 0;
  if (counts.poses > 0 && 20 * counts.poses >= counts.with_skeleton && 4 * counts.poses >= rivals)
    return Task::keypoints;
  return are_outlined ? Task::masks : are_turned ? Task::oriented : Task::boxes;
}

void for_all_objects(Dataset& dataset, const auto& visit) {
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) visit(object, image.file.size);
    }
  }
}

void note_other_shapes(const ShapeCounts& counts, Task task, Findings& findings) {
  for (const auto& [other, count] : {std::pair{Task::masks, counts.are_outlined() ? counts.masks : 0},
                                     {Task::keypoints, counts.poses},
                                     {Task::oriented, counts.aslant}}) {
    if (other == task || count == 0) continue;
    findings.add({.code = "other-shapes",
                  .severity = Severity::note,
                  .message = fmt::format("the labels are mostly for {}, but {} {}", shape_of(task).plural,
                                         count_of(count, "training object has", "training objects have"),
                                         shape_of(other).plural),
                  .help = fmt::format("to learn those, add --task {}", task_names.at(static_cast<size_t>(other)))});
  }
}

void note_boxes_among_masks(Dataset& dataset, const ShapeCounts& counts, Findings& findings) {
  int64_t boxes = 0;
  for_all_objects(dataset, [&](const Instance& object, Size) { boxes += has_only_a_box(object) ? 1 : 0; });
  if (boxes > 0) {
    findings.add({.code = "boxes-to-outline",
                  .severity = Severity::note,
                  .count = boxes,
                  .message = fmt::format("{} only a box, which training outlines with SAM 2.1",
                                         count_of(boxes, "object has", "objects have")),
                  .help = "to see or correct those masks first, write them with `lanner convert --outline`"});
  }
  if (!counts.are_rectangles()) return;
  findings.add({.code = "rectangles-as-masks",
                .severity = Severity::note,
                .count = counts.rectangles,
                .message = "the outlines are rectangles, so a mask model will learn rectangles",
                .help = "for the objects' own shapes, train on what `lanner convert --outline` writes"});
}

}  // namespace

Task task_of(const Dataset& dataset) { return task_for(count_shapes(dataset)); }

void keep_task(Instance& object, Task task, Size image) {
  if (task == Task::oriented && !object.oriented && !object.crowd) {
    const std::optional<OrientedBox> fitted = smallest_rectangle(object.mask);
    object.oriented = fitted.value_or(canonical(turned(object.box)));
    if (fitted) object.box = clip(bounds_of(*fitted), image);
  }
  if (task == Task::oriented && object.oriented) {
    object.area = object.oriented->area();
  } else if (object.oriented && !has_mask(object.mask)) {
    object.area = object.box.area();
    if (task == Task::masks) {
      const Polygons parts{clip(outline_of(*object.oriented), image)};
      if (!parts[0].empty())
        std::tie(object.mask, object.box, object.area) =
            std::tuple(parts, polygons_bounds(parts), polygons_area(parts));
    }
  }
  keep_shapes_of(task, object);
}

void keep_task(Dataset& dataset, Task task) {
  for_all_objects(dataset, [&](Instance& object, Size image) { keep_task(object, task, image); });
  if (task == Task::keypoints) return;
  for (Class& own : dataset.classes) own.skeleton = nullptr;
}

void require_labels_for(Task task, const Dataset& dataset, const std::vector<std::string>& box_models) {
  const Shape& shape = shape_of(task);
  bool any = &shape == &box_shape();
  for_training_objects(dataset, [&](const LabelledImage&, const Instance& object) {
    any |= shape.is_in(object) || (task == Task::masks && object.oriented) ||
           (task == Task::oriented && has_mask(object.mask) && !stands_for_a_box(object, Rectangles::boxes_if_upright));
  });
  if (any) return;
  const Task own = task_of(dataset);
  const std::string_view held = own == Task::boxes && task == Task::oriented ? "upright boxes" : shape_of(own).plural;
  const std::string remedy =
      task == Task::masks ? "add --outline, which gives each box a mask" : fmt::format("label {}", shape.labels);
  fail(Failure::refused,
       task == Task::masks       ? "no-masks"
       : task == Task::keypoints ? "no-keypoints"
                                 : "no-oriented",
       fmt::format("{} {}, but the labels are all {}", box_models.empty() ? "the task is" : "this model learns",
                   shape.plural, held),
       box_models.empty()
           ? remedy + ", or leave out --task"
           : fmt::format("{}, or choose a model that detects boxes: {}", remedy, fmt::join(box_models, ", ")),
       {.file = dataset.root});
}

void settle_task(Dataset& dataset, std::optional<Task> asked, Findings& findings) {
  bool any_aslant = false;
  for_all_objects(dataset, [&](const Instance& object, Size) { any_aslant |= is_aslant(object); });
  const ShapeCounts counts = count_shapes(dataset);
  const Task own = task_for(counts);
  for_all_objects(dataset, [&](Instance& object, Size) {
    if (!any_aslant) object.oriented.reset();
    if (own == Task::oriented && !object.oriented && !object.crowd && !has_mask(object.mask))
      object.oriented = canonical(turned(object.box));
  });
  if (findings.has_errors()) return;
  if (!asked) return note_other_shapes(counts, own, findings);
  if (*asked != Task::masks && !findings.attempt([&] { require_labels_for(*asked, dataset); })) return;
  keep_task(dataset, *asked);
  if (*asked == Task::masks && needs_outlines(dataset)) note_boxes_among_masks(dataset, counts, findings);
}

void forget_rectangles(Dataset& dataset) {
  const ShapeCounts counts = count_shapes(dataset);
  if (!counts.are_rectangles()) return;
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) {
        if (!object.crowd && !object.is_mask_made && stands_for_a_box(object, image.rectangles)) object.mask = {};
      }
    }
  }
}

}  // namespace lanner
