#pragma once

#include <string>
#include <vector>

#include "lanner/dataset/dataset.h"
#include "lanner/geometry/canvas.h"

namespace lanner {

/// The backbone's norm.
enum class Norm : uint8_t {
  frozen,  ///< a pretrained BatchNorm as a fixed affine map; the stem and first stage are not trained either
  group,   ///< a trainable GroupNorm, for training from scratch
  batch,   ///< a trainable BatchNorm: the only one that mixes images
};

/// All that is needed, beside the tensors, to run a model. A weights file stores all but `norm_group`.
struct ModelDescription {
  std::string name;
  std::vector<Class> classes;
  Norm norm = Norm::frozen;
  SizeRule size;
  PixelRange pixel_range;
  int norm_group = 0;  ///< in training, the images that share a BatchNorm's statistics; 0 for a model without one
};

inline std::vector<std::string> class_names(const std::vector<Class>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const Class& one : classes) names.push_back(one.name);
  return names;
}

}  // namespace lanner
