#include "lanner/dataset/dataset.h"

#include <algorithm>

#include "lanner/dataset/input/folders.h"

namespace lanner {

int64_t count_crowds(const LabelledImage& image) {
  int64_t count = 0;
  const Instance* previous = nullptr;
  for (const Instance& object : image.objects) {
    if (object.crowd && (previous == nullptr || !previous->crowd || previous->box != object.box)) ++count;
    previous = &object;
  }
  return count;
}

std::vector<const ImageFile*> files_of(const Split& split) {
  std::vector<const ImageFile*> files;
  for (const LabelledImage& image : split.images) files.push_back(&image.file);
  return files;
}

const Split* Dataset::find_split(std::string_view name) const {
  const auto split = std::ranges::find(splits, name, &Split::name);
  return split != splits.end() ? &*split : nullptr;
}

std::string path_in(const Dataset& dataset, const ImageFile& image) {
  return is_inside(image.path, dataset.root) ? image.path.lexically_relative(dataset.root) : image.path;
}

}  // namespace lanner
