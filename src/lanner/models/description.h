#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lanner/archive/tensor_file.h"
#include "lanner/dataset/dataset.h"
#include "lanner/geometry/canvas.h"
#include "lanner/models/conventions.h"

namespace lanner {

/// The backbone's norm.
enum class Norm : uint8_t {
  frozen,  ///< a pretrained BatchNorm as a fixed affine map
  group,   ///< a trainable GroupNorm, for training from scratch
  batch,   ///< a trainable BatchNorm: the only one that mixes images
};

/// All that is needed, beside the tensors, to run a model. A weights file stores all but `norm_group`,
/// the two flags, and the task, which follows from the name.
struct ModelDescription {
  std::string name;
  std::vector<Class> classes;
  Norm norm = Norm::frozen;
  SizeRule size;
  PixelRange pixel_range;
  int norm_group = 0;  ///< in training, the images that share a BatchNorm's statistics; 0 for a model without one
  Conventions conventions;
  bool is_foreign = false;                ///< from another trainer's file
  bool classes_are_guessed = false;       ///< that file gives only their number
  std::optional<double> score_threshold;  ///< the least score worth reporting, as its validation suggests
  Task task = Task::boxes;
};

/// The description and a format version: the oldest that can hold it, so that an earlier Lanner reads what it can.
Metadata metadata_of(const ModelDescription& description);
/// Refuses what Lanner did not write, or what a later Lanner wrote.
ModelDescription description_from(const Metadata& metadata, const fs::path& file);

inline std::vector<std::string> class_names(const std::vector<Class>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const Class& one : classes) names.push_back(one.name);
  return names;
}

}  // namespace lanner
