#include "lanner/dataset/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "lanner/base/units.h"

namespace lanner {
namespace {

template <typename T, typename Key = std::identity>
Spread<T> spread_of(std::vector<T>& values, Key key = {}) {
  if (values.empty()) return {};
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, key);
  const auto [least, most] = std::ranges::minmax(values, {}, key);
  return {least, *middle, most};
}

template <typename T, typename Convert>
std::string spread_text(const Spread<T>& spread, const Convert& convert) {
  if (convert(spread.least) == convert(spread.most)) return convert(spread.least);
  return fmt::format("{} to {}, median {}", convert(spread.least), convert(spread.most), convert(spread.median));
}

}  // namespace

DatasetSummary summarise(const Dataset& dataset) {
  DatasetSummary summary;
  std::vector<Size> sizes;
  std::vector<int64_t> counts;
  std::vector<float> sides;
  for (const Split& split : dataset.splits) {
    SplitSummary own{.name = split.name,
                     .images = std::ssize(split.images),
                     .objects_by_class = std::vector<int64_t>(dataset.classes.size())};
    for (const LabelledImage& image : split.images) {
      int64_t count = 0;
      for (const Instance& object : image.objects) {
        if (object.crowd) continue;
        ++count;
        ++own.objects_by_class[object.class_index];
        own.masks += has_mask(object.mask) ? 1 : 0;
        own.oriented_boxes += object.oriented ? 1 : 0;
        own.poses += object.pose ? 1 : 0;
        own.points += object.pose ? std::ranges::count_if(object.pose->points, &Keypoint::is_there) : 0;
        if (image.file.size == unknown_size) continue;
        ++summary.objects_by_size.at(object.area < 32 * 32 ? 0 : object.area < 96 * 96 ? 1 : 2);
        sides.push_back(std::sqrt(object.oriented ? object.oriented->area() : object.box.area()));
      }
      own.objects += count;
      own.crowds += count_crowds(image);
      own.backgrounds += count == 0 ? 1 : 0;
      counts.push_back(count);
      if (image.file.size != unknown_size) sizes.push_back(image.file.size);
    }
    summary.splits.push_back(std::move(own));
  }
  summary.image_sizes = spread_of(sizes, pixel_count);
  summary.objects_per_image = spread_of(counts);
  summary.object_sides = spread_of(sides);
  return summary;
}

TextRows count_rows(const std::vector<Class>& classes, const DatasetSummary& summary) {
  const std::vector<SplitSummary>& splits = summary.splits;
  TextRows rows(1, {"", ""});
  for (const SplitSummary& split : splits) rows[0].push_back(split.name);
  const auto add = [&](const std::string& name, const std::string& id, const auto& count) {
    rows.push_back({name, id});
    for (const SplitSummary& split : splits) rows.back().push_back(format_count(std::invoke(count, split)));
  };
  const auto add_if_any = [&](const char* name, int64_t SplitSummary::* count) {
    if (std::ranges::any_of(splits, [&](const SplitSummary& split) { return split.*count > 0; })) add(name, "", count);
  };
  add("images", "", &SplitSummary::images);
  add_if_any("  background", &SplitSummary::backgrounds);
  add("objects", "", &SplitSummary::objects);
  add_if_any("  with a mask", &SplitSummary::masks);
  add_if_any("  with an oriented box", &SplitSummary::oriented_boxes);
  add_if_any("  with keypoints", &SplitSummary::poses);
  add_if_any("keypoints", &SplitSummary::points);
  add_if_any("ignored regions", &SplitSummary::crowds);
  if (classes.empty()) return rows;
  rows.emplace_back(1);
  rows.push_back({std::string("class"), std::string("id")});
  for (size_t i = 0; i < classes.size(); ++i)
    add(classes[i].name, std::to_string(classes[i].id),
        [&](const SplitSummary& split) { return split.objects_by_class[i]; });
  return rows;
}

TextRows size_rows(const DatasetSummary& summary) {
  if (summary.image_sizes.most == Size{}) return {};
  const auto& [small, medium, large] = summary.objects_by_size;
  TextRows rows;
  rows.push_back({"image size", spread_text(summary.image_sizes, size_text)});
  if (small + medium + large == 0) return rows;
  rows.push_back({"objects an image", spread_text(summary.objects_per_image, format_count)});
  rows.push_back(
      {"object size", spread_text(summary.object_sides, [](float side) { return fmt::format("{:.0f} px", side); }) +
                          fmt::format(" ({} small, {} medium, {} large)", format_count(small), format_count(medium),
                                      format_count(large))});
  return rows;
}

}  // namespace lanner
