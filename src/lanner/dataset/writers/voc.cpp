#include <fmt/format.h>
#include <pugixml.hpp>

#include <cmath>
#include <numbers>
#include <sstream>

#include "lanner/dataset/writers/writers.h"

namespace lanner {
namespace {

std::string xml_of(const LabelledImage& image, const fs::path& copy, Output& output) {
  pugi::xml_document document;
  const auto add = [](pugi::xml_node parent, const char* tag, const auto& value) {
    parent.append_child(tag).text().set(fmt::format("{}", value).c_str());
  };
  pugi::xml_node root = document.append_child("annotation");
  add(root, "folder", "JPEGImages");
  add(root, "filename", copy.filename().string());
  const pugi::xml_node size = root.append_child("size");
  add(size, "width", image.file.size.width);
  add(size, "height", image.file.size.height);
  add(size, "depth", 3);
  add(root, "segmented", 0);
  for (const Instance& object : image.objects) {
    if (object.crowd) continue;
    if (has_mask(object.mask)) output.findings.add(problems::lost_masks, {.file = image.file.path});
    if (has_points(object))
      output.findings.add(problems::lost_shapes, {.file = image.file.path, .excerpt = "keypoints"});
    pugi::xml_node node = root.append_child("object");
    add(node, "name", output.note_class(object));
    add(node, "pose", "Unspecified");
    add(node, "truncated", 0);
    add(node, "difficult", 0);
    const pugi::xml_node box = node.append_child("bndbox");
    // Many readers take whole numbers only, so a whole number is kept whole through the rounding of other formats.
    for (const auto& [tag, value] : {std::pair{"xmin", object.box.x1},
                                     {"ymin", object.box.y1},
                                     {"xmax", object.box.x2},
                                     {"ymax", object.box.y2}}) {
      add(box, tag, std::round(static_cast<double>(value) * 100) / 100);
    }
    if (!object.oriented) continue;
    // As roLabelImg has it, with an angle from 0 to pi.
    const auto& [x, y, width, height, radians] = *object.oriented;
    const float angle = radians < 0 ? radians + std::numbers::pi_v<float> : radians;
    const pugi::xml_node turned = node.append_child("robndbox");
    for (const auto& [tag, value] : {std::pair{"cx", x}, {"cy", y}, {"w", width}, {"h", height}, {"angle", angle}})
      add(turned, tag, value);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace

void write_voc(Output& output) {
  const Dataset& dataset = output.dataset;
  for (const Split& split : dataset.splits) {
    std::string list;
    for (const LabelledImage& image : split.images) {
      const fs::path copy = output.copy_image(image, "JPEGImages");
      output.write(fs::path("Annotations") / (copy.stem() += ".xml"), xml_of(image, copy, output));
      list += copy.stem().string() + '\n';
      output.note_lost_crowds(image);
    }
    output.write(fs::path("ImageSets/Main") / (split.name + ".txt"), list);
  }
  output.note_lost_classes();
}

}  // namespace lanner
