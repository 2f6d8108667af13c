#include "lanner/base/json.h"
#include "lanner/dataset/drafts.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/writers/writers.h"

namespace lanner {
namespace {

Json labelme_shape(const std::string& label, const char* type, const Polygon& corners, const Json& group) {
  Json points = Json::array();
  const auto rounded = [](double value) { return std::round(value * 100) / 100; };
  for (size_t i = 0; i < corners.size(); i += 2) points.push_back({rounded(corners[i]), rounded(corners[i + 1])});
  return {{"label", label},    {"points", points},   {"group_id", group},
          {"description", ""}, {"shape_type", type}, {"flags", Json::object()}};
}

/// A hidden point is `difficult`, as in X-AnyLabeling.
void add_point_shapes(const Pose& pose, const Json& group, Json& shapes) {
  for (size_t i = 0; i < pose.points.size(); ++i) {
    const Keypoint& point = pose.points[i];
    if (!point.is_there()) continue;
    shapes.push_back(labelme_shape(pose.skeleton->names[i], "point", {point.x, point.y}, group));
    if (visibility_of(point) == 1) shapes.back()["difficult"] = true;
  }
}

/// LabelMe's shapes cannot hold the order, edges and pairs of points. It keeps a key that it does not know.
void add_skeletons(const LabelledImage& image, const std::vector<Class>& classes, Json& document) {
  for (const Instance& object : image.objects) {
    const Class& own = classes[object.class_index];
    if (own.skeleton && !object.crowd) document["skeletons"][own.name] = skeleton_json(*own.skeleton);
  }
}

Json shapes_of(const LabelledImage& image, Output& output) {
  Json shapes = Json::array();
  int groups = 0;
  for (const Instance& object : image.objects) {
    if (object.crowd) continue;
    const std::string& label = output.note_class(object);
    const Polygons parts = output.outlines_of(object, image.file);
    const Box& box = object.box;
    const size_t first = shapes.size();
    const Json group = parts.size() + (object.oriented ? 1 : 0) > 1 || has_points(object) ? Json(++groups) : Json();
    if (object.oriented) {
      shapes.push_back(labelme_shape(label, "oriented_rectangle", outline_of(*object.oriented), group));
    } else if (parts.empty()) {
      shapes.push_back(labelme_shape(label, "rectangle", {box.x1, box.y1, box.x2, box.y2}, group));
    }
    for (const Polygon& part : parts) shapes.push_back(labelme_shape(label, "polygon", part, group));
    for (size_t i = first; object.score < 1 && i < shapes.size(); ++i)
      shapes[i]["score"] = std::round(object.score * 1e4) / 1e4;
    if (!has_points(object)) continue;
    add_point_shapes(*object.pose, group, shapes);
    output.note_lost_area(object, image.file);
  }
  return shapes;
}

}  // namespace

std::string labelme_text(const LabelledImage& image, const std::string& image_name, Output& output) {
  Json document{{"version", written_labelme_version},
                {"flags", Json::object()},
                {"shapes", shapes_of(image, output)},
                {"imagePath", image_name},
                {"imageData", nullptr},
                {"imageHeight", image.file.size.height},
                {"imageWidth", image.file.size.width}};
  add_skeletons(image, output.dataset.classes, document);
  return json_text(document) + "\n";
}

void write_labelme(Output& output) {
  const std::vector<Split>& splits = output.dataset.splits;
  for (const Split& split : splits) {
    for (const LabelledImage& image : split.images) {
      const fs::path copy =
          output.copy_image(image, splits.size() == 1 && split.name == "train" ? "" : split.name, ".json");
      output.write(fs::path(copy).replace_extension(".json"), labelme_text(image, copy.filename(), output));
      output.note_lost_crowds(image);
    }
  }
  output.note_lost_classes();
}

}  // namespace lanner
