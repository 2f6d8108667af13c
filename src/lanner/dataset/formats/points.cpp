#include "lanner/dataset/formats/points.h"

#include <fmt/format.h>

#include <numeric>

#include "lanner/dataset/formats/drawn_shapes.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// Those of the labels that hold the point, with a little slack.
std::vector<size_t> holders_of(const Keypoint& point, std::vector<size_t> labels, const std::vector<Box>& extents) {
  std::erase_if(labels, [&](size_t i) {
    const Box& box = extents[i];
    return !(std::abs(2 * point.x - box.x1 - box.x2) <= 1.1F * box.width() &&
             std::abs(2 * point.y - box.y1 - box.y2) <= 1.1F * box.height());
  });
  return labels;
}

}  // namespace

void set_points(Label& label, std::span<const float> values, size_t stride) {
  std::vector<Keypoint> points;
  for (size_t i = 0; i + stride <= values.size(); i += stride) {
    const float x = values[i];
    const float y = values[i + 1];
    points.push_back({x, y, stride == 3 ? values[i + 2] : x >= 0 && y >= 0 && x + y > 0 ? 2.0F : 0.0F});
  }
  if (std::ranges::any_of(points, [](const Keypoint& point) { return point.score > 0; }))
    label.finer_shapes().points = std::move(points);
}

void require_point_counts(Reader& reader, std::span<ImageRecord> records) {
  std::map<int, std::map<size_t, int64_t>> uses_of_count;
  for (const ImageRecord& record : records) {
    for (const Label& label : record.labels) {
      if (label.has_points()) ++uses_of_count[label.class_entry][label.finer->points.size()];
    }
  }
  if (uses_of_count.empty() || !reader.keeps_points()) return;
  for (const auto& [index, uses] : uses_of_count) {
    ClassEntry& entry = reader.labels.classes[index];
    const size_t commonest = std::ranges::max_element(uses, {}, [](const auto& use) { return use.second; })->first;
    if (entry.skeleton.size() == 0) entry.skeleton.names = numbered_points(commonest);
    entry.lists_points = true;
  }
  for (ImageRecord& record : records) {
    for (Label& label : record.labels) {
      if (!label.has_points()) continue;
      const ClassEntry& entry = reader.labels.classes[label.class_entry];
      std::vector<Keypoint>& points = label.finer->points;
      while (points.size() > entry.skeleton.size() && !points.back().is_there()) points.pop_back();
      if (points.size() == entry.skeleton.size()) continue;
      reader.report(record, label.position,
                    fmt::format("{}, where {} has {}", count_of(std::ssize(points), "point"),
                                entry.name.empty() ? entry.key : entry.name, entry.skeleton.size()),
                    problems::wrong_point_count);
    }
  }
}

SkeletonLists skeleton_lists_in(JsonValue object) {
  SkeletonLists lists;
  for (const JsonValue name : object["keypoints"].items()) lists.names.push_back(name.key());
  object.for_each_member([&](std::string_view key, JsonValue value) {
    if (std::vector<double>* numbers = lists.numbers_under(key)) *numbers = value.coordinates<double>();
  });
  return lists;
}

void declare_points(ClassEntry& entry, const Skeleton& skeleton) {
  add_skeleton(entry.skeleton, skeleton);
  entry.lists_points = true;
}

bool add_point(Labels& labels, Label& label, std::string_view name, Keypoint point) {
  Skeleton& skeleton = labels.classes[label.class_entry].skeleton;
  const std::string own = compose(trim(name));
  const auto index = static_cast<size_t>(std::ranges::find(skeleton.names, own) - skeleton.names.begin());
  if (index == skeleton.size()) add_skeleton(skeleton, {{own}});
  std::vector<Keypoint>& points = label.finer_shapes().points;
  points.resize(std::max(points.size(), index + 1));
  if (points[index].is_there()) return false;
  points[index] = point;
  return true;
}

void attach_points(Reader& reader, ImageRecord& record, const GroupMembers& members,
                   std::span<const DrawnPoint> points) {
  if (points.empty()) return;
  std::vector<Box> extents;
  for (const Label& label : record.labels) {
    const auto* rle = std::get_if<Rle>(&label.mask);
    const bool is_in_pixels = record.notation->normalised && !label.numbers && rle != nullptr;
    extents.push_back(is_in_pixels ? Affine::stretch({1, 1}, rle->size) * extent_of(label) : extent_of(label));
  }
  std::vector<size_t> everyone(extents.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  for (const auto& [name, point, group, position] : points) {
    std::vector<size_t> owners;
    for (auto [member, end] = members.equal_range(group); member != end; ++member) owners.push_back(member->second);
    const bool is_grouped = !owners.empty();
    if (owners.size() != 1) owners = holders_of(point, is_grouped ? owners : everyone, extents);
    std::string_view fault = owners.empty() ? "in no object" : owners.size() > 1 ? "in several objects" : "";
    if (fault.empty()) {
      Label& owner = record.labels[owners[0]];
      const ClassEntry& entry = reader.labels.classes[owner.class_entry];
      // So is the click from which a tool drew the outline.
      if (!is_grouped && entry.name == name) {
        reader.report(record, position, name + ": point", problems::skipped_shape);
      } else if (!add_point(reader.labels, owner, name, point)) {
        fault = "its object has one of that name";
      }
      limits::require_within(std::ssize(entry.skeleton.names), limits::keypoints, "keypoints in one class",
                             record.label_file);
    }
    if (!fault.empty()) reader.report(record, position, fmt::format("{}: {}", name, fault), problems::loose_point);
  }
}

}  // namespace lanner
