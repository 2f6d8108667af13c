#include "lanner/dataset/labels.h"

#include <fmt/ranges.h>

#include <cmath>

#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {

int Labels::class_named(const std::string& name) {
  const auto [entry, is_new] = entry_by_name.try_emplace(name, classes.size());
  if (is_new) classes.push_back({.name = name});
  return entry->second;
}

Place Labels::place_of(const ImageRecord& record, const Label& label) const {
  const ClassEntry& entry = classes[label.class_entry];
  Place place{.file = record.label_file, .excerpt = normalised || entry.name.empty() ? entry.key : entry.name};
  if (label.numbers) {
    place.excerpt += fmt::format(" {:g}", fmt::join(*label.numbers, " "));
  } else if (const auto* parts = std::get_if<Polygons>(&label.mask); parts != nullptr && !parts->empty()) {
    const Polygon& first = parts->front();
    place.excerpt +=
        fmt::format(" {:g}", fmt::join(first.begin(), first.begin() + std::min<int64_t>(std::ssize(first), 60), " "));
  }
  place.excerpt = excerpt_of(place.excerpt);
  if (record_list.empty()) {
    place.line = label.position;
  } else {
    place.record = fmt::format("{}[{}]", record_list, label.position);
  }
  return place;
}

Size declared_size(std::optional<double> width, std::optional<double> height) {
  const auto side = [](std::optional<double> value) {
    return value && *value >= 1 && *value <= limits::side_pixels ? static_cast<int>(std::lround(*value)) : 0;
  };
  const Size size{side(width), side(height)};
  return pixel_count(size) > 0 && pixel_count(size) <= std::numeric_limits<int>::max() ? size : Size{};
}

}  // namespace lanner
