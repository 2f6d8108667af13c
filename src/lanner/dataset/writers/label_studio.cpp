// Label Studio's tasks, and the labelling interface that they fit. A draft is a prediction, which a person must submit.

#include <fmt/format.h>
#include <pugixml.hpp>

#include <numbers>
#include <sstream>

#include "lanner/base/json.h"
#include "lanner/dataset/drafts.h"
#include "lanner/dataset/writers/writers.h"

namespace lanner {
namespace {

/// One of Label Studio's tools for drawing.
struct StudioTool {
  const char* tag;
  const char* name;
  const char* type;
};

constexpr StudioTool studio_boxes{"RectangleLabels", "box", "rectanglelabels"};
constexpr StudioTool studio_outlines{"PolygonLabels", "outline", "polygonlabels"};
constexpr StudioTool studio_points{"KeyPointLabels", "point", "keypointlabels"};

double percentage(double pixels, int side) { return std::round(1e6 * pixels / side) / 1e4; }

/// A rectangle turns about its first corner. Label Studio refuses a place or a side above 100, so this is the
/// first of its four forms that has none.
Json studio_rectangle(const OrientedBox& box, Size size) {
  constexpr double quarter = std::numbers::pi / 2;
  Json best;
  for (const double turn : {0.0, quarter, -quarter, 2 * quarter}) {
    const OrientedBox form = form_nearest(box, box.radians + turn);
    const Point corner = corners_of(form)[0];
    Json value{{"x", percentage(corner.x, size.width)},
               {"y", percentage(corner.y, size.height)},
               {"width", percentage(form.width, size.width)},
               {"height", percentage(form.height, size.height)}};
    const bool fits = std::ranges::all_of(value, [](const Json& number) { return number <= 100; });
    value["rotation"] = std::fmod(720 + std::round(form.radians * 18e4 / std::numbers::pi) / 1e3, 360);
    if (fits) return value;
    if (best.is_null()) best = std::move(value);
  }
  return best;
}

Json studio_polygon(const Polygon& outline, Size size) {
  Json points = Json::array();
  for (size_t i = 0; i < outline.size(); i += 2)
    points.push_back({percentage(outline[i], size.width), percentage(outline[i + 1], size.height)});
  return {{"points", points}, {"closed", true}};
}

class StudioTasks {
 public:
  explicit StudioTasks(Output& output) : output_(output) {}

  Json task_of(const LabelledImage& image, const Split& split) {
    results_ = Json::array();
    size_ = image.file.size;
    for (const Instance& object : image.objects) {
      if (!object.crowd) add_object(object, image.file);
    }
    output_.note_lost_crowds(image);
    std::string address = "/data/local-files/?d=images/";
    for (const unsigned char byte : output_.copy_image(image, "images").filename().string()) {
      const bool is_plain = byte < 128 && (std::isalnum(byte) != 0 || byte == '.' || byte == '-' || byte == '_');
      address += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
    }
    Json task{{"data", {{"image", address}}}};
    if (output_.dataset.splits.size() > 1 || split.name != "train") task["data"]["split"] = split.name;
    if (image.is_draft) {
      task["predictions"].push_back({{"model_version", drafts_model_version}, {"result", results_}});
    } else {
      task["annotations"].push_back({{"result", results_}});
    }
    return task;
  }

  /// With the tools that the tasks have used.
  std::string interface() const {
    pugi::xml_document document;
    pugi::xml_node view = document.append_child("View");
    pugi::xml_node picture = view.append_child("Image");
    for (const auto& [name, value] : {std::pair{"name", "image"}, {"value", "$image"}, {"zoom", "true"}})
      picture.append_attribute(name).set_value(value);
    const auto add_tool = [&](const StudioTool& tool, const std::vector<std::string>& labels) {
      pugi::xml_node node = view.append_child(tool.tag);
      node.append_attribute("name").set_value(tool.name);
      node.append_attribute("toName").set_value("image");
      for (const std::string& label : labels)
        node.append_child("Label").append_attribute("value").set_value(label.c_str());
    };
    std::vector<std::string> classes;
    std::vector<std::string> points;
    for (const Class& own : output_.dataset.classes) {
      classes.push_back(own.name);
      for (size_t i = 0; own.skeleton && i < own.skeleton->size(); ++i) {
        if (std::ranges::count(points, own.skeleton->names[i]) == 0) points.push_back(own.skeleton->names[i]);
      }
    }
    if (has_boxes_ || !has_outlines_) add_tool(studio_boxes, classes);
    if (has_outlines_) add_tool(studio_outlines, classes);
    if (!points.empty()) add_tool(studio_points, points);
    std::ostringstream text;
    document.save(text, "  ", pugi::format_default | pugi::format_no_declaration);
    return text.str();
  }

 private:
  Json& add_result(const StudioTool& tool, const std::string& label, Json value) {
    value[tool.type] = Json::array({label});
    return results_.emplace_back(Json{{"id", fmt::format("region{}", results_.size() + 1)},
                                      {"type", tool.type},
                                      {"from_name", tool.name},
                                      {"to_name", "image"},
                                      {"original_width", size_.width},
                                      {"original_height", size_.height},
                                      {"image_rotation", 0},
                                      {"value", std::move(value)}});
  }

  /// A region has one shape.
  Json& add_region(const Instance& object, const ImageFile& image) {
    const std::string& label = output_.note_class(object);
    const bool is_turned = object.oriented && output_.task != Task::masks;
    if (object.oriented && has_mask(object.mask))
      output_.findings.add(problems::lost_shapes,
                           {.file = image.path, .excerpt = is_turned ? "an outline" : "an angle"});
    if (const Polygon outline = is_turned ? Polygon() : output_.one_outline_of(object, image); !outline.empty()) {
      has_outlines_ = true;
      return add_result(studio_outlines, label, studio_polygon(outline, size_));
    }
    has_boxes_ = true;
    return add_result(studio_boxes, label, studio_rectangle(object.oriented.value_or(turned(object.box)), size_));
  }

  void add_object(const Instance& object, const ImageFile& image) {
    Json& region = add_region(object, image);
    if (object.score < 1) region["score"] = std::round(object.score * 1e4) / 1e4;
    if (!has_points(object)) return;
    const Json parent = region["id"];
    for (size_t i = 0; i < object.pose->points.size(); ++i) {
      const Keypoint& point = object.pose->points[i];
      if (!point.is_there()) continue;
      const Json value{
          {"x", percentage(point.x, size_.width)}, {"y", percentage(point.y, size_.height)}, {"width", 0.5}};
      add_result(studio_points, object.pose->skeleton->names[i], value)["parentID"] = parent;
    }
    output_.note_lost_area(object, image);
  }

  Output& output_;
  Json results_;  ///< of the task in hand
  Size size_;     ///< of its image
  bool has_boxes_ = false;
  bool has_outlines_ = false;
};

}  // namespace

void write_label_studio(Output& output) {
  StudioTasks tasks(output);
  std::string list;
  for (const Split& split : output.dataset.splits) {
    for (const LabelledImage& image : split.images)
      list += (list.empty() ? "" : ",\n") + json_text(tasks.task_of(image, split), -1);
  }
  output.note_lost_classes();
  output.write("tasks.json", "[\n" + list + "\n]\n");
  output.write(
      "README.txt",
      "To open these labels in Label Studio:\n\n"
      "1. Start it in this folder, so that it may serve the pictures:\n"
      "   LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT=\"$PWD\" label-studio\n"
      "2. Create a project. Under Labeling Interface, choose Code, and paste in the XML below.\n"
      "3. Under Cloud Storage, add Local files as a source, with the whole path of images/. Do not sync it.\n"
      "4. Import tasks.json.\n\n"
      "Afterwards, export the project as JSON, put that file here in place of tasks.json, and give this folder\n"
      "to Lanner. It then reads only the tasks that were submitted.\n\n" +
          tasks.interface());
}

}  // namespace lanner
