#include <fmt/format.h>

#include <numbers>

#include "lanner/base/json.h"
#include "lanner/dataset/skeletons.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/rle.h"
#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

/// With single-precision numbers, so that 0.1 is not written as 0.10000000149011612.
using Record = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, float>;

Record segmentation_of(const Mask& mask) {
  if (const auto* parts = std::get_if<Polygons>(&mask)) return *parts;
  const auto* rle = std::get_if<Rle>(&mask);
  if (rle == nullptr) return Record::array();
  return Record(rle_json(*rle));
}

/// `bbox` stays the upright bounds. The corners are the segmentation too, for tools that do not know `obb`.
void add_oriented_box(const Instance& object, Record& record) {
  const OrientedBox& box = *object.oriented;
  record["obb"] = {box.x, box.y, box.width, box.height, static_cast<float>(box.radians * 180 / std::numbers::pi)};
  if (!has_mask(object.mask)) record["segmentation"] = Polygons{outline_of(box)};
}

/// `area` becomes that by which Lanner scores the points, so that pycocotools agrees.
void add_keypoints(const Instance& object, const Skeleton& skeleton, Record& record) {
  const std::vector<Keypoint> points =
      has_points(object) ? object.pose->points : std::vector<Keypoint>(skeleton.size());
  Record& numbers = record["keypoints"] = Record::array();
  for (const Keypoint& point : points) {
    for (const float value : {point.x, point.y}) numbers.push_back(point.is_there() ? value : 0.0F);
    numbers.push_back(visibility_of(point));
  }
  record["num_keypoints"] = std::ranges::count_if(points, &Keypoint::is_there);
  if (has_points(object) && (object.pose->area > 0 || !has_mask(object.mask)))
    record["area"] = shape_of(Task::keypoints).as_truth(object, {}).area;
}

/// Writes a file's lists one record at a time.
class ListWriter {
 public:
  explicit ListWriter(const fs::path& file) : file_(file) {}

  void begin(std::string_view list) {
    text_ += fmt::format("\n],\n\"{}\": [", list);
    count_ = 0;
  }
  /// The id of the next record.
  int64_t next_id() const { return count_ + 1; }
  void add(const Record& record) {
    text_ += count_++ == 0 ? "\n" : ",\n";
    text_ += record.dump(-1, ' ', false, Record::error_handler_t::replace);
    if (text_.size() > 1 << 20) file_.write(std::exchange(text_, ""));
  }
  void finish() {
    file_.write(text_ + "\n]}\n");
    file_.commit();
  }

 private:
  AtomicFile file_;
  std::string text_ = R"({"info": {}, "licenses": [)";
  int64_t count_ = 0;
};

}  // namespace

void write_coco_file(const fs::path& file, const std::vector<Class>& classes, std::span<const LabelledImage> images,
                     std::span<const std::string> names) {
  ListWriter writer(file);
  writer.begin("categories");
  for (const Class& own : classes) {
    Record record{{"id", own.id}, {"name", own.name}};
    if (own.skeleton) record.update(Record(skeleton_json(*own.skeleton)));
    writer.add(record);
  }
  writer.begin("images");
  for (size_t i = 0; i < images.size(); ++i) {
    writer.add({{"id", writer.next_id()},
                {"file_name", names[i]},
                {"width", images[i].file.size.width},
                {"height", images[i].file.size.height}});
  }
  writer.begin("annotations");
  for (size_t i = 0; i < images.size(); ++i) {
    for (const Instance& object : images[i].objects) {
      Record record{{"id", writer.next_id()},
                    {"image_id", i + 1},
                    {"category_id", classes[object.class_index].id},
                    {"bbox", {object.box.x1, object.box.y1, object.box.width(), object.box.height()}},
                    {"area", object.area},
                    {"iscrowd", object.crowd ? 1 : 0},
                    {"segmentation", segmentation_of(object.mask)}};
      if (object.oriented) add_oriented_box(object, record);
      if (const auto& skeleton = classes[object.class_index].skeleton) add_keypoints(object, *skeleton, record);
      if (object.score < 1) record["score"] = object.score;
      writer.add(record);
    }
  }
  writer.finish();
}

void write_coco(Output& output) {
  for (const Split& split : output.dataset.splits) {
    std::vector<std::string> names;
    names.reserve(split.images.size());
    for (const LabelledImage& image : split.images) names.push_back(output.copy_image(image, split.name).filename());
    write_coco_file(output.folder / "annotations" / fmt::format("instances_{}.json", split.name),
                    output.dataset.classes, split.images, names);
  }
}

}  // namespace lanner
