#include "lanner/dataset/dataset.h"
#include "lanner/metrics/coco.h"

namespace lanner {

std::vector<TruthObject> truth_of(const Split& split) {
  std::vector<TruthObject> truth;
  for (size_t image = 0; image < split.images.size(); ++image) {
    for (const Object& object : split.images[image].objects) {
      truth.push_back({static_cast<int>(image), object.class_index, coco_box(object.box), object.area, object.crowd});
    }
  }
  return truth;
}

}  // namespace lanner
