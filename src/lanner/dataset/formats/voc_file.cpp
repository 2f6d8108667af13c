#include "lanner/dataset/formats/voc_file.h"

#include <fmt/format.h>
#include <pugixml.hpp>
#include <strings.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// The tag without any namespace prefix, in any letter case.
bool is_named(pugi::xml_node node, const char* name) {
  const std::string_view tag = node.name();
  return ::strcasecmp(node.name() + (tag.rfind(':') + 1), name) == 0;
}

pugi::xml_node child(pugi::xml_node parent, const char* name) {
  return parent.find_child([&](pugi::xml_node node) { return is_named(node, name); });
}

/// All of an element's own text, which a comment or CDATA section may divide.
std::string text_of(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node node : element.children()) text += node.value();
  return text;
}

std::optional<double> number_in(pugi::xml_node parent, const char* name) {
  return parse_number(trim(text_of(child(parent, name))));
}

/// Lines of offsets that are asked for in rising order.
class LineCounter {
 public:
  explicit LineCounter(std::string_view text) : text_(text) {}

  int line_at(ptrdiff_t offset) {
    for (; counted_ < std::min(offset, std::ssize(text_)); ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

 private:
  std::string_view text_;
  ptrdiff_t counted_ = 0;
  int line_ = 1;
};

struct DepthGauge : pugi::xml_tree_walker {
  int deepest = 0;
  bool for_each(pugi::xml_node& /*node*/) override { return (deepest = std::max(deepest, depth())) <= limits::nesting; }
};

/// Roboflow's <x1><y1><x2>..., or <pt><x><y></pt>...
Polygon read_polygon(pugi::xml_node element) {
  Polygon polygon;
  for (const pugi::xml_node node : element.children()) {
    if (is_named(node, "pt")) {
      for (const char* axis : {"x", "y"}) polygon.push_back(static_cast<float>(number_in(node, axis).value_or(NAN)));
    } else if (contains("xyXY", std::string_view(node.name()).substr(0, 1)) && node.type() == pugi::node_element) {
      polygon.push_back(static_cast<float>(parse_number(trim(text_of(node))).value_or(NAN)));
    }
  }
  return polygon;
}

/// What is wrong with the object, if anything. Its `part` boxes belong to it, and are not objects.
std::string read_object(pugi::xml_node object, Label& label, const fs::path& file) {
  if (Polygon polygon = read_polygon(child(object, "polygon")); !polygon.empty()) {
    limits::require_within(std::ssize(polygon) / 2, limits::vertices, "vertices in one object", file);
    label.mask = Polygons{std::move(polygon)};
  }
  const pugi::xml_node box = child(object, "bndbox");
  if (!box) return has_mask(label.mask) ? "" : "the object has no <bndbox>";
  std::array<float, 4> numbers{};
  for (size_t i = 0; const char* tag : {"xmin", "ymin", "xmax", "ymax"}) {
    const auto value = number_in(box, tag);
    if (!value) return fmt::format("<{}> is not a number: \"{}\"", tag, excerpt_of(text_of(child(box, tag))));
    numbers.at(i++) = static_cast<float>(*value);
  }
  label.numbers = numbers;
  return "";
}

}  // namespace

std::optional<std::string> parse_voc(std::string_view text, ImageRecord& record, Labels& labels, Findings& findings) {
  const std::string& file = record.label_file;
  LineCounter lines(text);
  pugi::xml_document document;
  const auto result = document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  const size_t entity = text.find("<!ENTITY");
  if (!result || entity != std::string_view::npos) {
    fail(Failure::refused, "bad-xml", "a label file is not valid VOC XML",
         "mend it at that line, or save it again from the labelling tool",
         {.file = file,
          .line = lines.line_at(result ? static_cast<ptrdiff_t>(entity) : result.offset),
          .excerpt = result ? "it declares entities, which are never expanded" : result.description()});
  }
  DepthGauge gauge;
  document.traverse(gauge);
  limits::require_within(gauge.deepest, limits::nesting, "levels of nesting", file);
  const pugi::xml_node root = child(document, "annotation");
  if (!root) return std::nullopt;

  const pugi::xml_node size = child(root, "size");
  record.declared = declared_size(number_in(size, "width"), number_in(size, "height"));
  const pugi::xml_node list = child(root, "objects");
  for (const pugi::xml_node object : (list.empty() ? root : list).children()) {
    if (!is_named(object, "object")) continue;
    Label label{.position = lines.line_at(object.offset_debug())};
    const std::string name = text_of(child(object, "name"));
    const std::string fault = trim(name).empty() ? "the object has no <name>" : read_object(object, label, file);
    if (!fault.empty()) {
      findings.add(problems::bad_record, {.file = file, .line = label.position, .excerpt = fault});
      continue;
    }
    label.class_entry = labels.class_named(name);
    record.labels.push_back(std::move(label));
  }
  return std::string(trim(text_of(child(root, "filename"))));
}

}  // namespace lanner
