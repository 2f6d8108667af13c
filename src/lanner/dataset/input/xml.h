#pragma once

#include <pugixml.hpp>

#include <optional>
#include <string>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// A label file in XML.
class XmlFile {
 public:
  /// Throws `bad-xml`, and as read_text does.
  XmlFile(const fs::path& file, int64_t most_bytes);

  pugi::xml_node top() const { return document_; }
  int line_of(pugi::xml_node node) const { return line_at(node.offset_debug()); }

 private:
  int line_at(ptrdiff_t offset) const;

  pugi::xml_document document_;
  std::vector<ptrdiff_t> line_ends_;
};

/// The tag without any namespace prefix, in lower case; empty for what is no element.
std::string tag_of(pugi::xml_node node);
pugi::xml_node child(pugi::xml_node parent, std::string_view tag);
/// All of an element's own text, which a comment or CDATA section may divide.
std::string text_of(pugi::xml_node element);
std::optional<double> number_in(pugi::xml_node parent, std::string_view tag);

}  // namespace lanner
