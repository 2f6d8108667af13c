#pragma once

#include <string>
#include <vector>

#include "lanner/dataset/dataset.h"
#include "lanner/geometry/canvas.h"

namespace lanner {

/// The backbone's norm. Neither mixes images, so a batch can be split in any way.
enum class Norm : uint8_t {
  frozen,  ///< a pretrained BatchNorm as a fixed affine map; the stem and first stage are not trained either
  group,   ///< a trainable GroupNorm, for training from scratch
};

/// All that is needed, beside the tensors, to run a model. A weights file stores it.
struct ModelDescription {
  std::string name;
  std::vector<Class> classes;
  Norm norm = Norm::frozen;
  SizeRule size;
  PixelRange pixel_range;
};

inline std::vector<std::string> class_names(const std::vector<Class>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const Class& one : classes) names.push_back(one.name);
  return names;
}

}  // namespace lanner
