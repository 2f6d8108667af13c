#pragma once

#include "lanner/geometry/box.h"
#include "lanner/geometry/mask.h"

namespace lanner {

/// What a model says of each object, and so what its labels must hold.
enum class Task : uint8_t { boxes, masks };

constexpr bool has_masks(Task task) { return task == Task::masks; }

/// One object in an image: as it was labelled, as it falls on a canvas, or as a model detected it.
struct Instance {
  int class_index = 0;  ///< into the classes of its dataset or model
  Box box;              ///< a label's lies inside its image, and has positive area
  float area = 0;       ///< a label's: of its mask where it has one, else of its box
  bool crowd = false;   ///< a region to ignore, in training and in evaluation
  Mask mask;            ///< on a canvas or from a model, always runs
  float score = 1;      ///< a model's confidence

  /// Null unless the mask is runs.
  const Rle* rle() const { return std::get_if<Rle>(&mask); }
};

}  // namespace lanner
