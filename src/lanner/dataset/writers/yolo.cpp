#include <fmt/ranges.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/tasks.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

/// What the rows hold. A YOLO dataset has one kind.
struct RowKind {
  Task task = Task::boxes;
  size_t points = 0;  ///< the most of any class
};

/// Rows of boxes can lie among outlines, so a few masks are kept.
RowKind row_kind_for(const Dataset& dataset, Task task) {
  const bool any_mask = std::ranges::any_of(dataset.splits, [](const Split& split) {
    return std::ranges::any_of(split.images, [](const LabelledImage& image) {
      return std::ranges::any_of(image.objects,
                                 [](const Instance& object) { return !object.crowd && has_mask(object.mask); });
    });
  });
  RowKind kind{task == Task::boxes && any_mask ? Task::masks : task};
  for (const Class& own : dataset.classes) kind.points = std::max(kind.points, own.skeleton ? own.skeleton->size() : 0);
  return kind;
}

/// In pixels: its corners, its outline or its box.
Polygon row_values(Instance object, const ImageFile& image, Task task, Output& output) {
  for (const Shape& shape : all_shapes()) {
    if (!task_has(task, shape) && shape.is_in(object))
      output.findings.add(problems::lost_shapes, {.file = image.path, .excerpt = std::string(shape.plural)});
  }
  keep_task(object, task, image.size);
  if (object.oriented) return outline_of(*object.oriented);
  if (Polygon outline = output.one_outline_of(object, image); !outline.empty()) return outline;
  if (task == Task::masks) output.findings.add(problems::mixed_rows, {.file = image.path});
  const Box& box = object.box;
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
}

std::string rows_of(const LabelledImage& image, RowKind kind, Output& output) {
  const std::array<double, 2> sides{static_cast<double>(image.file.size.width),
                                    static_cast<double>(image.file.size.height)};
  std::string text;
  for (const Instance& object : image.objects) {
    if (object.crowd) continue;
    const Polygon values = row_values(object, image.file, kind.task, output);
    text += std::to_string(object.class_index);
    for (size_t i = 0; i < values.size(); ++i) text += fmt::format(" {:.7f}", values[i] / sides.at(i % 2));
    for (size_t i = 0; kind.task == Task::keypoints && i < kind.points; ++i) {
      const Keypoint point = object.pose && i < object.pose->points.size() ? object.pose->points[i] : Keypoint();
      text += point.is_there()
                  ? fmt::format(" {:.7f} {:.7f} {}", point.x / sides[0], point.y / sides[1], visibility_of(point))
                  : " 0 0 0";
    }
    if (kind.task == Task::keypoints && object.pose) output.note_lost_area(object, image.file);
    text += '\n';
  }
  return text;
}

/// The list that every class with points agrees on, as far as its own go. Empty where there is none.
template <typename Value>
std::vector<Value> shared_list(const std::vector<Class>& classes, std::vector<Value> Skeleton::* list) {
  std::vector<Value> longest;
  for (const Class& own : classes) {
    if (!own.skeleton) continue;
    const std::vector<Value>& values = *own.skeleton.*list;
    const auto [in_own, in_longest] = std::ranges::mismatch(values, longest);
    if (values.empty() || (in_own != values.end() && in_longest != longest.end())) return {};
    if (values.size() > longest.size()) longest = values;
  }
  return longest;
}

/// Other trainers have one `flip_idx` and one list of sigmas for all classes, and no edges. `skeletons` has the rest.
std::string point_settings(const std::vector<Class>& classes, size_t points) {
  std::string text = fmt::format("kpt_shape: [{}, 3]\n", points);
  const auto mirror = shared_list(classes, &Skeleton::mirror);
  if (!mirror.empty()) text += fmt::format("flip_idx: [{}]\n", fmt::join(mirror, ", "));
  const auto sigmas = shared_list(classes, &Skeleton::sigmas);
  if (!sigmas.empty()) text += fmt::format("kpt_oks_sigmas: [{}]\n", fmt::join(sigmas, ", "));
  std::string names = "kpt_names:\n";
  std::string skeletons = "skeletons:\n";
  for (size_t i = 0; i < classes.size(); ++i) {
    if (!classes[i].skeleton) continue;
    Json lists = skeleton_json(*classes[i].skeleton);
    names += fmt::format("  {}: {}\n", i, json_text(lists["keypoints"], -1));
    lists.erase("keypoints");
    if (!mirror.empty()) lists.erase("flip_idx");
    if (!sigmas.empty()) lists.erase("sigmas");
    skeletons += fmt::format("  {}: {}\n", i, json_text(lists, -1));
  }
  return text + names + skeletons;
}

}  // namespace

void write_yolo(Output& output) {
  const Dataset& dataset = output.dataset;
  const Task task = output.task.value_or(task_of(dataset));
  const RowKind kind = row_kind_for(dataset, task);
  YAML::Emitter yaml;
  yaml << YAML::BeginMap;
  if (task != Task::boxes) yaml << "task" << std::string(shape_of(task).yolo_task);
  for (const Split& split : dataset.splits) {
    yaml << split.name << "images/" + split.name;
    for (const LabelledImage& image : split.images) {
      const fs::path copy = output.copy_image(image, fs::path("images") / split.name);
      output.write(fs::path("labels") / split.name / (copy.stem() += ".txt"), rows_of(image, kind, output));
      output.note_lost_crowds(image);
    }
  }
  yaml << "nc" << dataset.classes.size() << "names" << YAML::BeginMap;
  for (int index = 0; const Class& own : dataset.classes) {
    if (own.id != index)
      output.findings.add(
          problems::lost_class_ids,
          {.file = "data.yaml", .excerpt = fmt::format("{} was {}, and is {}", own.name, own.id, index)});
    yaml << index++ << YAML::DoubleQuoted << own.name;
  }
  yaml << YAML::EndMap << YAML::EndMap;
  output.write("data.yaml", std::string(yaml.c_str()) + '\n' +
                                (kind.task == Task::keypoints ? point_settings(dataset.classes, kind.points) : ""));
}

}  // namespace lanner
