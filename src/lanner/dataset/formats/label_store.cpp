#include "lanner/dataset/formats/label_store.h"

#include <numeric>

namespace lanner {

void LabelStore::add(int image, Label label) {
  Stored stored{.offset = numbers_.size()};
  if (const auto* parts = std::get_if<Polygons>(&label.mask)) {
    for (const Polygon& part : *parts) {
      numbers_.push_back(static_cast<float>(part.size()));  // exact, given the limit on vertices
      numbers_.insert(numbers_.end(), part.begin(), part.end());
    }
    stored.parts = parts->size();
    label.mask = {};
  }
  stored.label = std::move(label);
  labels_.push_back(std::move(stored));
  images_.push_back(image);
}

std::vector<std::vector<Label>> LabelStore::take(size_t images) {
  std::vector<size_t> next(images + 1);
  for (const int image : images_) ++next[image + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::pair<Stored*, const float*>> order(labels_.size());
  for (size_t i = 0; Stored& stored : labels_) order[next[images_[i++]]++] = {&stored, numbers_.data() + stored.offset};

  constexpr size_t lookahead = 8;
  std::vector<std::vector<Label>> by_image(images);
  for (size_t image = 0, i = 0; image < images; ++image) {
    by_image[image].reserve(next[image] - i);
    for (; i < next[image]; ++i) {
      if (i + lookahead < order.size()) {
        const auto [stored, numbers] = order[i + lookahead];
        __builtin_prefetch(stored);
        __builtin_prefetch(&stored->parts);
        for (ptrdiff_t line = 0; line < 64 && line < numbers_.data() + numbers_.size() - numbers; line += 16)
          __builtin_prefetch(numbers + line);
      }
      auto [stored, numbers] = order[i];
      Label& label = by_image[image].emplace_back(std::move(stored->label));
      if (stored->parts == 0) continue;
      for (Polygon& part : label.mask.emplace<Polygons>(stored->parts)) {
        const auto length = static_cast<size_t>(*numbers++);
        part.assign(numbers, numbers + length);
        numbers += length;
      }
    }
  }
  *this = {};
  return by_image;
}

}  // namespace lanner
