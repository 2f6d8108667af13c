#pragma once

#include "lanner/dataset/dataset.h"

namespace lanner {

/// Visits the objects of the first split, which is train where there is one.
template <typename Visit>
void for_training_objects(const Dataset& dataset, const Visit& visit) {
  if (dataset.splits.empty()) return;
  for (const LabelledImage& image : dataset.splits.front().images) {
    for (const Instance& object : image.objects) {
      if (!object.crowd) visit(image, object);
    }
  }
}

}  // namespace lanner
