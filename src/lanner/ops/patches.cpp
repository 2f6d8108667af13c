#include "lanner/ops/patches.h"

namespace lanner {

Tensor patches_at(const Tensor& map, const std::vector<int64_t>& cells) {
  const int64_t height = map.size(2);
  const int64_t width = map.size(3);
  std::vector<int64_t> rows;
  std::vector<float> inside;
  for (const int64_t cell : cells) {
    for (int64_t dy = -1; dy <= 1; ++dy) {
      for (int64_t dx = -1; dx <= 1; ++dx) {
        const int64_t y = cell / width % height + dy;
        const int64_t x = cell % width + dx;
        const bool exists = y >= 0 && y < height && x >= 0 && x < width;
        rows.push_back(exists ? cell + dy * width + dx : cell);
        inside.push_back(exists ? 1 : 0);
      }
    }
  }
  const Tensor picked = map.movedim(1, -1).flatten(0, 2).index_select(0, upload(rows, map.device()));
  return (picked * upload(inside, map.device()).to(map.dtype()).unsqueeze(1))
      .view({std::ssize(cells), 3, 3, map.size(1)});
}

}  // namespace lanner
