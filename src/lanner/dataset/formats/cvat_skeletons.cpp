#include "lanner/dataset/formats/cvat_skeletons.h"

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// A node names its joint, or else its number is the joint's place. False for a damaged drawing.
bool add_svg_edges(const std::string& svg, SkeletonLists& lists) {
  pugi::xml_document drawing;
  if (!drawing.load_string(svg.c_str(), pugi::parse_default | pugi::parse_fragment)) return false;
  std::map<std::string, double> joint_of_node;
  for (const pugi::xpath_node& found : drawing.select_nodes("//circle")) {
    const auto joint = std::ranges::find(lists.names, trim(found.node().attribute("data-label-name").value()));
    if (joint != lists.names.end())
      joint_of_node[found.node().attribute("data-node-id").value()] =
          static_cast<double>(joint - lists.names.begin() + 1);
  }
  for (const pugi::xpath_node& found : drawing.select_nodes("//line[@data-node-from]")) {
    for (const char* end : {"data-node-from", "data-node-to"}) {
      const pugi::xml_attribute node = found.node().attribute(end);
      lists.edges.push_back(joint_of_node.try_emplace(node.value(), node.as_double(-1)).first->second);
    }
  }
  return true;
}

}  // namespace

std::map<std::string, Skeleton> cvat_skeletons_in(pugi::xml_node meta, const fs::path& file, Findings& findings) {
  std::map<std::string, SkeletonLists> lists;
  for (const pugi::xpath_node& joint : meta.select_nodes("*/labels/label[parent]"))
    lists[text_of(child(joint.node(), "parent"))].names.emplace_back(trim(text_of(child(joint.node(), "name"))));
  for (const pugi::xpath_node& label : meta.select_nodes("*/labels/label[svg and not(parent)]")) {
    const auto own = lists.find(text_of(child(label.node(), "name")));
    if (own != lists.end() && !add_svg_edges(text_of(child(label.node(), "svg")), own->second))
      findings.add(problems::bad_skeleton,
                   {.file = file, .excerpt = "the <svg> of " + excerpt_of(own->first) + " is damaged"});
  }
  std::map<std::string, Skeleton> skeletons;
  for (const auto& [name, own] : lists) skeletons[name] = skeleton_from(own, {.file = file}, findings);
  return skeletons;
}

std::optional<Keypoint> cvat_point_in(pugi::xml_node element) {
  const std::vector<std::string_view> fields = split_fields(element.attribute("points").value(), ",; \t\r\n");
  if (fields.size() != 2) return std::nullopt;
  const auto at = [&](size_t i) { return static_cast<float>(parse_number(fields[i]).value_or(NAN)); };
  const float visibility = element.attribute("outside").as_bool() ? 0 : element.attribute("occluded").as_bool() ? 1 : 2;
  return Keypoint{at(0), at(1), visibility};
}

}  // namespace lanner
