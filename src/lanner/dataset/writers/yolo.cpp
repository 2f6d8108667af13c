#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "lanner/dataset/training_data.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

/// One outline that goes round each part and returns to the first vertex, so that the links enclose nothing.
Polygon join_parts(const Polygons& parts) {
  if (parts.size() == 1) return parts[0];
  Polygon joined;
  for (const Polygon& part : parts) {
    joined.insert(joined.end(), part.begin(), part.end());
    joined.insert(joined.end(), {part[0], part[1], parts[0][0], parts[0][1]});
  }
  return joined;
}

std::string rows_of(const LabelledImage& image, bool among_masks, Output& output) {
  Findings& findings = output.findings;
  const std::array<double, 2> sides{static_cast<double>(image.file.size.width),
                                    static_cast<double>(image.file.size.height)};
  std::string text;
  for (const Instance& object : image.objects) {
    if (object.crowd) continue;
    const Polygons parts = output.outlines_of(object, image.file);
    if (parts.size() > 1) findings.add(problems::joined_parts, {.file = image.file.path});
    Polygon values = join_parts(parts);
    if (values.empty()) {
      const Box& box = object.box;
      values = {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
      if (among_masks) findings.add(problems::mixed_rows, {.file = image.file.path});
    }
    text += std::to_string(object.class_index);
    for (size_t i = 0; i < values.size(); ++i) text += fmt::format(" {:.7f}", values[i] / sides.at(i % 2));
    text += '\n';
  }
  return text;
}

}  // namespace

void write_yolo(Output& output) {
  const Dataset& dataset = output.dataset;
  const bool any_mask = std::ranges::any_of(dataset.splits, [](const Split& split) {
    return std::ranges::any_of(split.images, [](const LabelledImage& image) {
      return std::ranges::any_of(image.objects,
                                 [](const Instance& object) { return !object.crowd && has_mask(object.mask); });
    });
  });
  YAML::Emitter yaml;
  yaml << YAML::BeginMap;
  if (const std::string task(shape_of(task_of(dataset)).yolo_task); !task.empty()) yaml << "task" << task;
  for (const Split& split : dataset.splits) {
    yaml << split.name << "images/" + split.name;
    for (const LabelledImage& image : split.images) {
      const fs::path copy = output.copy_image(image, fs::path("images") / split.name);
      output.write(fs::path("labels") / split.name / (copy.stem() += ".txt"), rows_of(image, any_mask, output));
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
  output.write("data.yaml", std::string(yaml.c_str()) + '\n');
}

}  // namespace lanner
