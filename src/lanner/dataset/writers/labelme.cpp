#include "lanner/base/json.h"
#include "lanner/dataset/drafts.h"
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

Json shapes_of(const LabelledImage& image, Output& output) {
  Json shapes = Json::array();
  int groups = 0;
  for (const Instance& object : image.objects) {
    if (object.crowd) continue;
    const std::string& label = output.note_class(object);
    const Polygons parts = output.outlines_of(object, image.file);
    const Box& box = object.box;
    const size_t first = shapes.size();
    if (parts.empty()) shapes.push_back(labelme_shape(label, "rectangle", {box.x1, box.y1, box.x2, box.y2}, {}));
    const Json group = parts.size() > 1 ? Json(++groups) : Json();
    for (const Polygon& part : parts) shapes.push_back(labelme_shape(label, "polygon", part, group));
    for (size_t i = first; object.score < 1 && i < shapes.size(); ++i)
      shapes[i]["score"] = std::round(object.score * 1e4) / 1e4;
  }
  return shapes;
}

}  // namespace

void write_labelme(Output& output) {
  const std::vector<Split>& splits = output.dataset.splits;
  for (const Split& split : splits) {
    for (const LabelledImage& image : split.images) {
      const fs::path copy =
          output.copy_image(image, splits.size() == 1 && split.name == "train" ? "" : split.name, ".json");
      const Json document{
          {"version", written_labelme_version},    {"flags", Json::object()}, {"shapes", shapes_of(image, output)},
          {"imagePath", copy.filename().string()}, {"imageData", nullptr},    {"imageHeight", image.file.size.height},
          {"imageWidth", image.file.size.width}};
      output.write(fs::path(copy).replace_extension(".json"), json_text(document) + "\n");
      output.note_lost_crowds(image);
    }
  }
  output.note_lost_classes();
}

}  // namespace lanner
