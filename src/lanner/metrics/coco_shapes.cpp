#include "lanner/metrics/coco_shapes.h"

#include <fmt/format.h>

#include <numbers>

#include "lanner/base/units.h"
#include "lanner/dataset/input/text.h"
#include "lanner/geometry/polygon.h"

namespace lanner {
namespace {

[[noreturn]] void refuse_shape(const fs::path& file, const CocoRecord<double>& record, std::string_view cause,
                               std::string_view help = "correct the record, or the program that wrote it") {
  fail(Failure::refused, "bad-record", fmt::format("in {}, {}", file.string(), cause), std::string(help),
       place_of(file, record.list, record.position));
}

bool fits_a_float(double number) { return std::abs(number) < 1e30; }

/// A label's point is there if its visibility is above 0. A result's third number is never used.
Pose pose_of_record(const fs::path& file, const CocoRecord<double>& record,
                    const std::shared_ptr<const Skeleton>& skeleton, std::string_view class_name) {
  const std::vector<double>& numbers = record.keypoints;
  if (numbers.size() != 3 * skeleton->size()) {
    refuse_shape(file, record,
                 fmt::format("keypoints has {}, but the {} of {:.200} need {}", count_of(std::ssize(numbers), "number"),
                             count_of(std::ssize(skeleton->names), "point"), class_name, 3 * skeleton->size()),
                 "write x, y and a visibility or a score for each of the category's points, in its order");
  }
  if (!std::ranges::all_of(numbers, fits_a_float)) refuse_shape(file, record, "keypoints must be finite numbers");
  Pose pose{skeleton};
  for (size_t i = 0; i < numbers.size(); i += 3)
    pose.points.push_back(
        {static_cast<float>(numbers[i]), static_cast<float>(numbers[i + 1]), numbers[i + 2] > 0 ? 2.0F : 0.0F});
  return pose;
}

std::optional<OrientedBox> oriented_of_record(const fs::path& file, const CocoRecord<double>& record) {
  const auto& others = record.other_fields;
  if (record.obb ? !std::ranges::all_of(*record.obb, fits_a_float) || (*record.obb)[2] < 0 || (*record.obb)[3] < 0
                 : std::ranges::any_of(others, [](const auto& field) { return field.first == "obb"; }))
    refuse_shape(file, record, "obb must be five finite numbers: the centre, two sides from 0 up, and degrees");
  if (record.obb) return oriented_from(*record.obb);
  if (const auto* parts = std::get_if<1>(&record.mask)) {
    std::vector<Point> corners;
    for (const std::vector<double>& part : *parts) {
      if (!std::ranges::all_of(part, fits_a_float)) refuse_shape(file, record, "an outline must be finite numbers");
      for (size_t i = 0; i + 1 < part.size(); i += 2) corners.push_back({part[i], part[i + 1]});
    }
    return smallest_rectangle(corners).value_or(OrientedBox());
  }
  if (const auto* runs = std::get_if<Rle>(&record.mask)) return smallest_rectangle(Mask(*runs)).value_or(OrientedBox());
  for (const auto& [name, text] : others) {
    if (!record.box || !is_one_of(name, {"rotation", "attributes.rotation"})) continue;
    const auto degrees = parse_number(text);
    if (!degrees || !fits_a_float(*degrees)) refuse_shape(file, record, "rotation must be a number of degrees");
    return turned(box_from(std::make_from_tuple<CocoBox>(*record.box)), *degrees * std::numbers::pi / 180);
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const Skeleton> skeleton_of_category(const fs::path& file, const CocoRecord<double>& category,
                                                     size_t points_in_labels) {
  const SkeletonLists& lists = category.skeleton;
  Skeleton skeleton{.names = lists.names.empty() ? numbered_points(points_in_labels) : lists.names};
  if (skeleton.names.empty()) return nullptr;
  skeleton.sigmas = lists.sigmas.empty() ? usual_sigmas(skeleton.names) : lists.sigmas;
  if (skeleton.sigmas.size() != skeleton.size() ||
      !std::ranges::all_of(skeleton.sigmas, [](double sigma) { return sigma > 0 && std::isfinite(sigma); })) {
    refuse_shape(file, category,
                 fmt::format("the sigmas of {:.200} must be a positive number for each of its {}", category.name,
                             count_of(std::ssize(skeleton.names), "point")));
  }
  return std::make_shared<Skeleton>(std::move(skeleton));
}

ShapedTruth posed_truth(const fs::path& file, const CocoRecord<double>& record, TruthObject object,
                        const std::shared_ptr<const Skeleton>& skeleton, std::string_view class_name) {
  const auto stated = static_cast<float>(object.area);
  if (object.area == 0) object.area = Pose::area_in_box * object.box.width * object.box.height;
  Instance shapes{.box = box_from(object.box), .area = static_cast<float>(object.area)};
  if (skeleton && !record.keypoints.empty()) {
    Pose pose = pose_of_record(file, record, skeleton, class_name);
    pose.area = stated;
    if (std::ranges::any_of(pose.points, &Keypoint::is_there)) shapes.pose = std::make_shared<Pose>(std::move(pose));
  }
  object.ignored = !shapes.pose || record.num_keypoints == 0.0;
  return {object, std::move(shapes)};
}

ShapedDetection posed_detection(const fs::path& file, const CocoRecord<double>& record, const ScoredObject& object,
                                const std::shared_ptr<const Skeleton>& skeleton, std::string_view class_name) {
  if (skeleton && record.keypoints.empty())
    refuse_shape(file, record, "a record has no keypoints",
                 "give each detection some; or for boxes, leave --iou-type out");
  const auto pose = std::make_shared<Pose>(skeleton ? pose_of_record(file, record, skeleton, class_name) : Pose());
  const Box box = record.box ? box_from(object.box) : bounds_of(*pose);
  // As in pycocotools, a detection that has a box takes its size band from that.
  const CocoBox sized = record.box ? object.box : coco_box(box);
  return {object, {.box = box, .pose = pose}, sized.width * sized.height};
}

ShapedTruth turned_truth(const fs::path& file, const CocoRecord<double>& record, TruthObject object) {
  const OrientedBox box = oriented_of_record(file, record).value_or(turned(box_from(object.box)));
  object.area = double{box.width} * box.height;
  return {object, {.crowd = object.crowd, .oriented = box}};
}

ShapedDetection turned_detection(const fs::path& file, const CocoRecord<double>& record, const ScoredObject& object) {
  const std::optional<OrientedBox> box = oriented_of_record(file, record);
  if (!box) {
    refuse_shape(file, record, "a record has no obb",
                 "give each detection one: the centre, the sides and clockwise degrees; or for upright boxes, leave "
                 "--iou-type out");
  }
  return {object, {.oriented = box}, double{box->width} * box->height};
}

}  // namespace lanner
