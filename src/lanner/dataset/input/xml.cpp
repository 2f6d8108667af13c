#include "lanner/dataset/input/xml.h"

#include <algorithm>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

struct DepthGauge : pugi::xml_tree_walker {
  int deepest = 0;
  bool for_each(pugi::xml_node& /*node*/) override { return (deepest = std::max(deepest, depth())) <= limits::nesting; }
};

}  // namespace

XmlFile::XmlFile(const fs::path& file, int64_t most_bytes) {
  const std::string text = read_text(file, most_bytes);
  for (size_t at = 0; (at = text.find('\n', at)) != std::string::npos; ++at)
    line_ends_.push_back(static_cast<ptrdiff_t>(at));
  const auto result = document_.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  const size_t entity = text.find("<!ENTITY");
  if (!result || entity != std::string_view::npos) {
    fail(Failure::refused, "bad-xml", "a label file is not valid XML",
         "mend it at that line, or save it again from the labelling tool",
         {.file = file,
          .line = line_at(result ? static_cast<ptrdiff_t>(entity) : result.offset),
          .excerpt = result ? "it declares entities, which are never expanded" : result.description()});
  }
  DepthGauge gauge;
  document_.traverse(gauge);
  limits::require_within(gauge.deepest, limits::nesting, "levels of nesting", file);
}

int XmlFile::line_at(ptrdiff_t offset) const {
  return static_cast<int>(std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin()) + 1;
}

std::string tag_of(pugi::xml_node node) {
  const std::string_view name = node.name();
  std::string tag(name.substr(name.rfind(':') + 1));
  for (char& letter : tag) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return tag;
}

pugi::xml_node child(pugi::xml_node parent, std::string_view tag) {
  return parent.find_child([&](pugi::xml_node node) { return tag_of(node) == tag; });
}

std::string text_of(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node node : element.children()) text += node.value();
  return text;
}

std::optional<double> number_in(pugi::xml_node parent, std::string_view tag) {
  return parse_number(trim(text_of(child(parent, tag))));
}

}  // namespace lanner
