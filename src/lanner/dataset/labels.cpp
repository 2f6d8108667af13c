#include "lanner/dataset/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

Place ImageRecord::place_at(int label_position) const {
  if (notation->record_list.empty()) return {.file = label_file, .line = label_position};
  const std::string owner = notation->list_for_each_image ? excerpt_of(image.path.filename().native()) + " " : "";
  return {.file = label_file, .record = fmt::format("{}{}[{}]", owner, notation->record_list, label_position)};
}

int Labels::class_named(const std::string& name) {
  const auto [entry, is_new] = entry_by_name.try_emplace(name, classes.size());
  if (is_new) classes.push_back({.name = name});
  return entry->second;
}

Place Labels::place_of(const ImageRecord& record, const Label& label) const {
  const ClassEntry& entry = classes[label.class_entry];
  Place place = record.place_at(label.position);
  place.excerpt = (record.notation->normalised && !entry.key.empty()) || entry.name.empty() ? entry.key : entry.name;
  if (label.numbers) {
    place.excerpt += fmt::format(" {:g}", fmt::join(*label.numbers, " "));
  } else if (const auto* parts = std::get_if<Polygons>(&label.mask); parts != nullptr && !parts->empty()) {
    const Polygon& first = parts->front();
    place.excerpt +=
        fmt::format(" {:g}", fmt::join(first.begin(), first.begin() + std::min<int64_t>(std::ssize(first), 60), " "));
  }
  place.excerpt = excerpt_of(place.excerpt);
  return place;
}

void Labels::join(Labels other, int part) {
  if (std::ranges::count(split_fields(format, "+"), other.format) == 0)
    format += (format.empty() ? "" : "+") + other.format;
  drafts.merge(other.drafts);
  const auto first_entry = static_cast<int>(classes.size());
  for (const ClassEntry& entry : other.classes) classes.emplace_back(entry).part = part;
  for (ImageRecord& record : other.records) {
    record.part = part;
    record.position += static_cast<int>(records.size());
    for (Label& label : record.labels) label.class_entry += first_entry;
  }
  if (records.empty()) return records.swap(other.records);
  records.insert(records.end(), std::move_iterator(other.records.begin()), std::move_iterator(other.records.end()));
}

Box box_from_numbers(const std::array<float, 4>& numbers, std::string_view box_format) {
  const auto& [a, b, c, d] = numbers;
  if (box_format == "xywh") return {a, b, a + c, b + d};
  if (box_format == "cxcywh") return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return {a, b, c, d};
}

Polygon outline_of(const OrientedBox& box) {
  Polygon outline;
  for (const Point corner : corners_of(box))
    outline.insert(outline.end(), {static_cast<float>(corner.x), static_cast<float>(corner.y)});
  return outline;
}

Polygon places_of(const std::vector<Keypoint>& points) {
  Polygon places;
  for (const Keypoint& point : points) {
    if (point.is_there()) places.insert(places.end(), {point.x, point.y});
  }
  return places;
}

Size declared_size(std::optional<double> width, std::optional<double> height) {
  const auto side = [](std::optional<double> value) {
    return value && *value >= 1 && *value <= limits::side_pixels ? static_cast<int>(std::lround(*value)) : 0;
  };
  const Size size{side(width), side(height)};
  return pixel_count(size) > 0 && pixel_count(size) <= std::numeric_limits<int>::max() ? size : Size{};
}

}  // namespace lanner
