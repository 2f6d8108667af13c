// "CVAT for images 1.1", and the list of labels that a task needs before it takes those annotations.

#include <fmt/ranges.h>
#include <pugixml.hpp>

#include <numbers>
#include <sstream>

#include "lanner/base/json.h"
#include "lanner/dataset/writers/writers.h"

namespace lanner {
namespace {

/// A label in CVAT is a skeleton or else any shape, so a class with points has two, whose shapes are grouped.
std::string skeleton_label(const Class& own) { return own.name + " points"; }

void set_attribute(pugi::xml_node node, const char* name, const auto& value) {
  node.append_attribute(name).set_value(fmt::format("{}", value).c_str());
}

std::string pixels_text(double value) { return fmt::format("{:.2f}", value); }

std::string saved_xml(const pugi::xml_document& document, unsigned flags) {
  std::ostringstream text;
  document.save(text, "  ", flags);
  return text.str();
}

/// Where CVAT's drawing of a new skeleton has its joints, from 0 to 100: as the class's fullest object has them.
std::vector<Point> usual_joints(const Dataset& dataset, int class_index) {
  const size_t count = dataset.classes[class_index].skeleton->size();
  const Instance* fullest = nullptr;
  const auto points_of = [](const Instance* object) {
    return object != nullptr && object->pose ? std::ranges::count_if(object->pose->points, &Keypoint::is_there) : 0;
  };
  for (const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) {
      for (const Instance& object : image.objects) {
        if (object.class_index == class_index && points_of(&object) > points_of(fullest)) fullest = &object;
      }
    }
  }
  std::vector<Point> joints;
  for (size_t i = 0; i < count; ++i) {
    joints.push_back({100 * static_cast<double>(i + 1) / static_cast<double>(count + 1), 95});
    if (fullest == nullptr || !fullest->pose->points.at(i).is_there()) continue;
    const auto place = [](float at, float low, float side) {
      return 10 + 80 * std::clamp((at - low) / side, 0.F, 1.F);
    };
    const Box& box = fullest->box;
    const Keypoint& point = fullest->pose->points[i];
    joints.back() = {place(point.x, box.x1, box.width()), place(point.y, box.y1, box.height())};
  }
  return joints;
}

std::string skeleton_svg(const Skeleton& skeleton, const std::vector<Point>& joints) {
  pugi::xml_document drawing;
  const auto set_place = [&](pugi::xml_node node, const char* x, const char* y, size_t joint) {
    set_attribute(node, x, pixels_text(joints.at(joint).x));
    set_attribute(node, y, pixels_text(joints.at(joint).y));
  };
  for (const auto& [from, to] : skeleton.edges) {
    const pugi::xml_node line = drawing.append_child("line");
    set_place(line, "x1", "y1", from);
    set_place(line, "x2", "y2", to);
    set_attribute(line, "data-type", "edge");
    set_attribute(line, "data-node-from", from + 1);
    set_attribute(line, "data-node-to", to + 1);
  }
  for (size_t i = 0; i < skeleton.size(); ++i) {
    const pugi::xml_node circle = drawing.append_child("circle");
    set_attribute(circle, "r", 0.75);
    set_place(circle, "cx", "cy", i);
    set_attribute(circle, "data-type", "element node");
    set_attribute(circle, "data-element-id", i + 1);
    set_attribute(circle, "data-node-id", i + 1);
    set_attribute(circle, "data-label-name", skeleton.names[i]);
  }
  return saved_xml(drawing, pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
}

/// As the Raw tab of CVAT's editor of labels takes them.
Json cvat_labels(const Dataset& dataset) {
  const auto label = [](const std::string& name, const char* type) {
    return Json{{"name", name}, {"type", type}, {"attributes", Json::array()}};
  };
  Json labels = Json::array();
  for (int i = 0; i < std::ssize(dataset.classes); ++i) {
    const Class& own = dataset.classes[i];
    labels.push_back(label(own.name, "any"));
    if (!own.skeleton) continue;
    Json& skeleton = labels.emplace_back(label(skeleton_label(own), "skeleton"));
    for (const std::string& name : own.skeleton->names) skeleton["sublabels"].push_back(label(name, "points"));
    skeleton["svg"] = skeleton_svg(*own.skeleton, usual_joints(dataset, i));
  }
  return labels;
}

void add_cvat_label(pugi::xml_node list, const Json& label, const std::string& parent = {}) {
  pugi::xml_node node = list.append_child("label");
  for (const char* key : {"name", "type", "svg"}) {
    if (label.contains(key)) node.append_child(key).text().set(label[key].get<std::string>().c_str());
  }
  node.append_child("attributes");
  if (!parent.empty()) node.append_child("parent").text().set(parent.c_str());
}

void add_cvat_meta(pugi::xml_node root, const Json& labels, const std::vector<std::string>& subsets) {
  root.append_child("version").text().set("1.1");
  pugi::xml_node owner = root.append_child("meta").append_child(subsets.empty() ? "task" : "project");
  if (!subsets.empty()) owner.append_child("subsets").text().set(fmt::format("{}", fmt::join(subsets, "\n")).c_str());
  const pugi::xml_node list = owner.append_child("labels");
  for (const Json& label : labels) {
    add_cvat_label(list, label);
    for (const Json& joint : label.value("sublabels", Json::array())) add_cvat_label(list, joint, label["name"]);
  }
}

/// CVAT wants a place for a joint that is absent, too. It lies where it is soon found.
void add_cvat_joints(pugi::xml_node skeleton, const Instance& object) {
  const Pose& pose = *object.pose;
  const Keypoint middle{(object.box.x1 + object.box.x2) / 2, (object.box.y1 + object.box.y2) / 2};
  for (size_t i = 0; i < pose.points.size(); ++i) {
    const Keypoint& point = pose.points[i].is_there() ? pose.points[i] : middle;
    const pugi::xml_node joint = skeleton.append_child("points");
    set_attribute(joint, "label", pose.skeleton->names[i]);
    set_attribute(joint, "outside", visibility_of(point) == 0 ? 1 : 0);
    set_attribute(joint, "occluded", visibility_of(point) == 1 ? 1 : 0);
    set_attribute(joint, "points", pixels_text(point.x) + "," + pixels_text(point.y));
  }
}

void add_cvat_object(pugi::xml_node frame, const Instance& object, const LabelledImage& image, int& groups,
                     Output& output) {
  const Class& own = output.dataset.classes[object.class_index];
  const Polygons parts = output.outlines_of(object, image.file);
  const int group = parts.size() + (object.oriented ? 1 : 0) > 1 || has_points(object) ? ++groups : 0;
  const auto add_shape = [&](const char* tag, const std::string& label) {
    const pugi::xml_node shape = frame.append_child(tag);
    set_attribute(shape, "label", label);
    set_attribute(shape, "source", image.is_draft ? "auto" : "file");
    set_attribute(shape, "occluded", 0);
    if (group > 0) set_attribute(shape, "group_id", group);
    return shape;
  };
  if (object.oriented || parts.empty()) {
    const pugi::xml_node shape = add_shape("box", own.name);
    const Box box = object.oriented ? object.oriented->unturned() : object.box;
    for (const auto& [name, value] : {std::pair{"xtl", box.x1}, {"ytl", box.y1}, {"xbr", box.x2}, {"ybr", box.y2}})
      set_attribute(shape, name, pixels_text(value));
    if (object.oriented)
      set_attribute(shape, "rotation",
                    pixels_text(std::fmod(360 + object.oriented->radians * 180 / std::numbers::pi, 360)));
  }
  for (const Polygon& part : parts) {
    std::vector<std::string> corners;
    for (size_t i = 0; i < part.size(); i += 2)
      corners.push_back(pixels_text(part[i]) + "," + pixels_text(part[i + 1]));
    set_attribute(add_shape("polygon", own.name), "points", fmt::format("{}", fmt::join(corners, ";")));
  }
  if (!has_points(object)) return;
  add_cvat_joints(add_shape("skeleton", skeleton_label(own)), object);
  output.note_lost_area(object, image.file);
}

}  // namespace

void write_cvat(Output& output) {
  const Dataset& dataset = output.dataset;
  std::vector<std::string> subsets;
  for (const Split& split : dataset.splits) {
    if (dataset.splits.size() > 1 || split.name != "train") subsets.push_back(split.name);
  }
  const Json labels = cvat_labels(dataset);
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("annotations");
  add_cvat_meta(root, labels, subsets);
  for (int64_t number = 0; const Split& split : dataset.splits) {
    for (const LabelledImage& image : split.images) {
      const fs::path copy = output.copy_image(image, subsets.empty() ? "images" : fs::path("images") / split.name);
      const pugi::xml_node frame = root.append_child("image");
      set_attribute(frame, "id", number++);
      set_attribute(frame, "name", copy.filename().string());
      if (!subsets.empty()) set_attribute(frame, "subset", split.name);
      set_attribute(frame, "width", image.file.size.width);
      set_attribute(frame, "height", image.file.size.height);
      for (int groups = 0; const Instance& object : image.objects) {
        if (!object.crowd) add_cvat_object(frame, object, image, groups, output);
      }
      output.note_lost_crowds(image);
    }
  }
  output.note_lost_class_ids();
  output.write("annotations.xml", saved_xml(document, pugi::format_default));
  output.write(
      "README.txt",
      fmt::format("To open these labels in CVAT:\n\n"
                  "1. Create a {}. Under Labels, choose Raw, and paste in the list below.\n{}"
                  "Afterwards, export it as \"CVAT for images 1.1\" with its images, and give that to Lanner.\n\n{}\n",
                  subsets.empty() ? "task" : "project",
                  subsets.empty() ? "2. Add the pictures in images/, and submit it.\n"
                                    "3. Under Actions, upload annotations.xml, as \"CVAT 1.1\".\n\n"
                                  : "2. Put annotations.xml and images/ in a zip file.\n"
                                    "3. Under Actions, import that dataset, as \"CVAT 1.1\".\n\n",
                  json_text(labels)));
}

}  // namespace lanner
