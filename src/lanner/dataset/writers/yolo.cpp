#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "lanner/dataset/writers/output.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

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

/// Empty for an object with only a box.
Polygon outline_of(const Object& object, const ImageFile& image, Findings& findings) {
  const Place place{.file = image.path};
  Polygons parts;
  if (const auto* rle = std::get_if<Rle>(&object.mask)) {
    parts = outlines_from_rle(*rle);
    if (rle_area(rasterise(parts, image.size)) > rle_area(*rle)) findings.add(problems::lost_holes, place);
  } else if (const auto* own = std::get_if<Polygons>(&object.mask)) {
    for (const Polygon& part : *own) {
      if (Polygon inside = clip(part, image.size); !inside.empty()) parts.push_back(std::move(inside));
    }
  }
  if (parts.empty()) return {};
  if (parts.size() > 1) findings.add(problems::joined_parts, place);
  if (greatest_gap(polygons_bounds(parts), object.box) > 1.5F) findings.add(problems::lost_boxes, place);
  return join_parts(parts);
}

std::string rows_of(const LabelledImage& image, bool among_masks, Findings& findings) {
  const std::array<double, 2> sides{static_cast<double>(image.file.size.width),
                                    static_cast<double>(image.file.size.height)};
  std::string text;
  for (const Object& object : image.objects) {
    if (object.crowd) continue;
    Polygon values = outline_of(object, image.file, findings);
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
                                 [](const Object& object) { return !object.crowd && has_mask(object.mask); });
    });
  });
  YAML::Emitter yaml;
  yaml << YAML::BeginMap;
  for (const Split& split : dataset.splits) {
    yaml << split.name << "images/" + split.name;
    for (const LabelledImage& image : split.images) {
      const fs::path copy = output.copy_image(image, fs::path("images") / split.name);
      output.write(fs::path("labels") / split.name / (copy.stem() += ".txt"),
                   rows_of(image, any_mask, output.findings));
      if (const int64_t crowds = count_crowds(image); crowds > 0)
        output.findings.add(problems::lost_crowds, {.file = image.file.path}, crowds);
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
