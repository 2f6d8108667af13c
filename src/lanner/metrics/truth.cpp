#include "lanner/dataset/dataset.h"
#include "lanner/geometry/coco_fill.h"
#include "lanner/metrics/masks.h"

namespace lanner {
namespace {

TruthObject truth_object(const Instance& object, int image_index) {
  return {image_index, object.class_index, coco_box(object.box), object.area, object.crowd};
}

}  // namespace

std::vector<TruthObject> truth_of(const Split& split) {
  std::vector<TruthObject> truth;
  for (int image = 0; image < std::ssize(split.images); ++image) {
    for (const Instance& object : split.images[image].objects) truth.push_back(truth_object(object, image));
  }
  return truth;
}

std::vector<MaskedTruth> masked_truth_of(const LabelledImage& image, int image_index) {
  std::vector<MaskedTruth> truth;
  for (const Instance& object : image.objects) {
    const TruthObject own = truth_object(object, image_index);
    truth.push_back(has_mask(object.mask) ? MaskedTruth{own, coco_fill(object.mask, image.file.size)}
                                          : box_as_region(own, image.file.size));
  }
  return truth;
}

}  // namespace lanner
