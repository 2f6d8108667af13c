#include "lanner/dataset/stacked_classes.h"

#include <map>

#include "lanner/geometry/box_grid.h"

namespace lanner {

ClassPairs stacked_classes(const Split& split) {
  std::map<int, int64_t> objects;
  std::map<std::pair<int, int>, int64_t> stacks;
  for (const LabelledImage& image : split.images) {
    BoxGrid earlier(image.objects);
    for (size_t i = 0; i < image.objects.size(); ++i) {
      const Instance& one = image.objects[i];
      if (one.crowd) continue;
      ++objects[one.class_index];
      for (const size_t index : earlier.near(one.box)) {
        const Instance& other = image.objects[index];
        const bool is_a_copy = one.class_index == other.class_index && one.box == other.box;
        if (!is_a_copy && iou(one.box, other.box) > one_object_iou)
          ++stacks[std::minmax(one.class_index, other.class_index)];
      }
      earlier.add(one.box, i);
    }
  }
  ClassPairs pairs;
  for (const auto& [classes, count] : stacks) {
    const int64_t rarer = std::min(objects[classes.first], objects[classes.second]);
    if (count >= std::min<int64_t>(2, rarer) && 20 * count >= rarer) pairs.insert(classes);
  }
  return pairs;
}

}  // namespace lanner
