#include "lanner/dataset/summary.h"

#include <algorithm>
#include <cmath>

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
        if (image.file.size == unknown_size) continue;
        ++summary.objects_by_size.at(object.area < 32 * 32 ? 0 : object.area < 96 * 96 ? 1 : 2);
        sides.push_back(std::sqrt(object.box.area()));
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

}  // namespace lanner
