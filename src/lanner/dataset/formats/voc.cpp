#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/formats/formats.h"
#include "lanner/dataset/formats/mask_pictures.h"
#include "lanner/dataset/formats/pairing.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"
#include "lanner/dataset/input/xml.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// Roboflow's <x1><y1><x2>..., or <pt><x><y></pt>...
Polygon read_polygon(pugi::xml_node element) {
  Polygon polygon;
  for (const pugi::xml_node node : element.children()) {
    const std::string tag = tag_of(node);
    if (tag == "pt") {
      for (const char* axis : {"x", "y"}) polygon.push_back(static_cast<float>(number_in(node, axis).value_or(NAN)));
    } else if (tag.starts_with('x') || tag.starts_with('y')) {
      polygon.push_back(static_cast<float>(parse_number(trim(text_of(node))).value_or(NAN)));
    }
  }
  return polygon;
}

/// What is wrong with the numbers, if anything.
std::string read_numbers(pugi::xml_node box, std::initializer_list<std::string_view> tags,
                         std::vector<float>& numbers) {
  for (const std::string_view tag : tags) {
    const auto value = number_in(box, tag);
    if (!value) return fmt::format("<{}> is not a number: \"{}\"", tag, excerpt_of(text_of(child(box, tag))));
    numbers.push_back(static_cast<float>(*value));
  }
  return "";
}

/// Calls `visit` with the name and text of each attribute of an element, and of each child but those that were `read`.
void for_other_fields(pugi::xml_node element, std::initializer_list<std::string_view> read,
                      const std::function<void(std::string_view, std::string_view)>& visit) {
  for (const pugi::xml_attribute attribute : element.attributes()) {
    if (!contains(attribute.name(), ":") && !std::string_view(attribute.name()).starts_with("xmlns"))
      visit(attribute.name(), attribute.value());
  }
  for (const pugi::xml_node node : element.children()) {
    const std::string tag = tag_of(node);
    if (tag.empty() || is_one_of(tag, read)) continue;
    if (tag == "attributes") {
      for_other_fields(node, {}, visit);
    } else if (tag == "attribute") {
      visit(trim(text_of(child(node, "name"))), text_of(child(node, "value")));
    } else {
      const pugi::xml_node inner = node.find_child([](pugi::xml_node one) { return one.type() == pugi::node_element; });
      visit(tag, inner ? fmt::format("<{}>...", inner.name()) : text_of(node));
    }
  }
}

/// What is wrong with the object, if anything. Its `part` boxes belong to it, and are not objects.
std::string read_object(Reader& reader, const ImageRecord& record, pugi::xml_node object, Label& label) {
  if (Polygon polygon = read_polygon(child(object, "polygon")); !polygon.empty())
    label.mask = outline_in(record.label_file, std::move(polygon));
  const auto take = [&](std::string_view name, std::string_view value) {
    reader.take_field(record, label, name, value);
  };
  std::vector<float> n;
  if (const pugi::xml_node turned = child(object, "robndbox")) {
    if (std::string fault = read_numbers(turned, {"cx", "cy", "w", "h", "angle"}, n); !fault.empty()) return fault;
    label.numbers = {n[0] - n[2] / 2, n[1] - n[3] / 2, n[0] + n[2] / 2, n[1] + n[3] / 2};
    reader.turn(record, label, n[4]);
    for_other_fields(turned, {"cx", "cy", "w", "h", "angle"}, take);
  } else if (const pugi::xml_node box = child(object, "bndbox")) {
    if (std::string fault = read_numbers(box, {"xmin", "ymin", "xmax", "ymax"}, n); !fault.empty()) return fault;
    label.numbers = {n[0], n[1], n[2], n[3]};
    for_other_fields(box, {"xmin", "ymin", "xmax", "ymax"}, take);
  } else if (!has_mask(label.mask)) {
    return "the object has no <bndbox>";
  }
  for (const pugi::xml_node node : object.children()) {
    const std::string tag = tag_of(node);
    if (is_one_of(tag, {"name", "bndbox", "robndbox", "polygon"}) && node != child(object, tag))
      return fmt::format("the object has more than one <{}>", tag);
  }
  for_other_fields(object, {"name", "bndbox", "robndbox", "polygon"},
                   [&](std::string_view name, std::string_view value) {
                     if (name != "type" || !trim(value).ends_with("bndbox")) take(name, value);
                   });
  return "";
}

/// Returns the image name written in the file.
std::string read_annotation(Reader& reader, ImageRecord& record) {
  const XmlFile xml(record.label_file, limits::label_file_bytes);
  const pugi::xml_node root = child(xml.top(), "annotation");
  if (!root) reader.report(record, 1, "the root element is not <annotation>");
  const pugi::xml_node size = child(root, "size");
  record.declared = declared_size(number_in(size, "width"), number_in(size, "height"));
  const auto note = [&](std::string_view name, std::string_view value) {
    if (!take_split(record, name, value)) reader.note_field(record, -1, name, value);
  };
  for_other_fields(root, {"filename", "size", "object", "objects"}, note);
  for_other_fields(size, {"width", "height"}, note);
  for (const pugi::xml_node list : {root, child(root, "objects")}) {
    for (const pugi::xml_node object : list.children()) {
      if (tag_of(object) != "object") continue;
      Label label{.position = xml.line_of(object)};
      const std::string name = text_of(child(object, "name"));
      const std::string fault =
          trim(name).empty() ? "the object has no <name>" : read_object(reader, record, object, label);
      if (!fault.empty()) {
        reader.report(record, label.position, fault);
        continue;
      }
      label.class_entry = reader.labels.class_named(name);
      record.labels.push_back(std::move(label));
    }
  }
  return std::string(trim(text_of(child(root, "filename"))));
}

/// Gives the masks of SegmentationObject to the boxes that they fit, and returns the others. In VOC's own pictures,
/// value k is the kth object.
std::map<uint64_t, Rle> give_masks_to_boxes(std::map<uint64_t, Rle> masks, std::vector<Label>& labels,
                                            float least_fit) {
  std::erase_if(masks, [&](const auto& entry) {
    const auto& [value, rle] = entry;
    const Box bounds = rle_bounds(rle);
    const auto fit = [&](const Label& label) {
      return !label.numbers || std::holds_alternative<Rle>(label.mask)
                 ? 0
                 : iou(box_from_numbers(*label.numbers, "xyxy"), bounds);
    };
    auto match = std::ranges::max_element(labels, {}, fit);
    if (value <= labels.size()) {
      const auto numbered = labels.begin() + static_cast<ptrdiff_t>(value - 1);
      if (2 * fit(*numbered) >= fit(*match)) match = numbered;
    }
    if (match == labels.end() || fit(*match) <= least_fit) return false;
    match->mask = rle;
    return true;
  });
  return masks;
}

void add_instance_masks(Reader& reader, ImageRecord& record, std::optional<ClassColours>& colours) {
  const fs::path file = record.label_file;
  const auto layer = [&](const char* folder) {
    return reader.source.folders.resolve(file.parent_path(), fmt::format("../{}/{}.png", folder, file.stem().native()));
  };
  const auto objects = layer("SegmentationObject");
  const auto classes = layer("SegmentationClass");
  if (!objects) return;
  if (classes) reader.used_files.insert(*classes);
  // Where a mask can be an object of its own, merely touching a box does not make it that box's.
  const auto left =
      give_masks_to_boxes(read_instance_map(reader, *objects, {}).instances, record.labels, classes ? 0.25F : 0);
  if (!classes) {
    for (const auto& [value, rle] : left)
      reader.findings.add(problems::unmatched_instance, {.file = *objects, .record = fmt::format("value {}", value)});
  } else if (!left.empty()) {
    if (!colours) colours.emplace(reader);
    for (Label& label : read_layers(reader, *objects, *classes, *colours)) {
      const auto holds_it = [&](const auto& entry) {
        return rle_intersection(entry.second, std::get<Rle>(label.mask)) > 0;
      };
      label.position = 0;
      if (std::ranges::any_of(left, holds_it)) record.labels.push_back(std::move(label));
    }
  }
}

}  // namespace

void read_voc(Reader& reader) {
  Source& source = reader.source;
  std::vector<fs::path> files = source.files_ending(".xml");
  // Named after an image, XML of no known kind is a label file that has been damaged.
  std::erase_if(files, [&](const fs::path& file) {
    const FileKind& kind = source.kind_of(file);
    return kind.title.empty() ? !source.finder().is_named_after_picture(file) : kind.format != "voc";
  });
  std::optional<ClassColours> colours;
  read_sidecars(reader, files, [&](ImageRecord& record) {
    const std::string written = read_annotation(reader, record);
    pair_with_image(reader, record, written);
    add_instance_masks(reader, record, colours);
  });
}

}  // namespace lanner
