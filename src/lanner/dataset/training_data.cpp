#include "lanner/dataset/training_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lanner/base/units.h"
#include "lanner/dataset/findings.h"
#include "lanner/dataset/input/text.h"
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

constexpr float smallest_side = 4;

/// Visits the objects of the first split, which is train where there is one.
template <typename Visit>
void for_training_objects(const Dataset& dataset, const Visit& visit) {
  if (dataset.splits.empty()) return;
  for (const LabelledImage& image : dataset.splits.front().images) {
    for (const Instance& object : image.objects) {
      if (!object.crowd) visit(image, object);
    }
  }
}

}  // namespace

void warn_of_small_objects(const Dataset& dataset, int long_side, const Observer& observer) {
  Diagnostic diagnostic{.code = "small-objects", .severity = Severity::warning, .count = 0};
  int64_t total = 0;
  for_training_objects(dataset, [&](const LabelledImage& image, const Instance& object) {
    ++total;
    const float scale =
        static_cast<float>(long_side) / static_cast<float>(std::max(image.file.size.width, image.file.size.height));
    const float width = object.box.width() * scale;
    const float height = object.box.height() * scale;
    if (std::min(width, height) >= smallest_side || ++diagnostic.count > static_cast<int64_t>(most_examples)) return;
    diagnostic.examples.push_back(
        {.file = image.file.path,
         .excerpt = fmt::format("{}, {:.1f} x {:.1f} pixels", excerpt_of(dataset.classes[object.class_index].name),
                                width, height)});
  });
  if (diagnostic.count == 0) return;
  diagnostic.message = fmt::format("at size {}, a side is under {} pixels in {} of {}", long_side, smallest_side,
                                   format_count(diagnostic.count), count_of(total, "training object"));
  diagnostic.help =
      "objects this small are seldom found: if they matter, raise --size, or train on parts of the images with --tile";
  observer.diagnostic(diagnostic);
}

void warn_of_crowded_images(const Dataset& dataset, int64_t most_objects, const std::string& model,
                            const Observer& observer) {
  Diagnostic diagnostic{.code = "more-objects-than-queries", .severity = Severity::warning, .count = 0};
  for (const LabelledImage& image : dataset.find_split("train")->images) {
    const int64_t objects = std::ranges::count(image.objects, false, &Instance::crowd);
    if (objects > most_objects && ++diagnostic.count <= static_cast<int64_t>(most_examples))
      diagnostic.examples.push_back({.file = image.file.path, .excerpt = count_of(objects, "object")});
  }
  if (diagnostic.count == 0) return;
  diagnostic.message =
      fmt::format("{} learns from and finds at most {} objects in an image, and {} more", model, most_objects,
                  count_of(diagnostic.count, "training image has", "training images have"));
  diagnostic.help = "if such images are common, train on parts of them with --tile, or choose another --model";
  observer.diagnostic(diagnostic);
}

Task task_of(const Dataset& dataset) {
  int64_t objects = 0;
  int64_t masks = 0;
  int64_t rectangles = 0;
  for_training_objects(dataset, [&](const LabelledImage& image, const Instance& object) {
    ++objects;
    masks += has_mask(object.mask) ? 1 : 0;
    rectangles += stands_for_a_box(object, image.rectangles) ? 1 : 0;
  });
  return 2 * masks > objects && 20 * rectangles < 19 * masks ? Task::masks : Task::boxes;
}

void keep_task(Dataset& dataset, Task task) {
  for (Split& split : dataset.splits) {
    for (LabelledImage& image : split.images) {
      for (Instance& object : image.objects) keep_shapes_of(task, object);
    }
  }
}

void require_labels_for(Task task, const Dataset& dataset, const std::vector<std::string>& box_models) {
  const Shape& shape = shape_of(task);
  bool any = &shape == &box_shape();
  for_training_objects(dataset, [&](const LabelledImage&, const Instance& object) { any |= shape.is_in(object); });
  if (any) return;
  fail(Failure::refused, fmt::format("no-{}", shape.plural),
       fmt::format("this model learns {}, but the labels are all boxes", shape.plural),
       fmt::format("label {}, or choose a model that detects boxes{}{}", shape.labels, box_models.empty() ? "" : ": ",
                   fmt::join(box_models, ", ")),
       {.file = dataset.root});
}

}  // namespace lanner
