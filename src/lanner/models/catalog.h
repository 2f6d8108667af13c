#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "lanner/archive/download.h"
#include "lanner/imaging/placement.h"
#include "lanner/models/description.h"

namespace lanner {

class Detector;

struct SgdOptions {
  double rate = 0.02;  ///< at batch 16
  double momentum = 0.9;
  double weight_decay = 1e-4;
  bool nesterov = false;
};

/// One model that Lanner can train, with its defaults.
struct ModelEntry {
  std::string_view name;
  std::string_view summary;
  std::string_view imagenet_repository;  ///< on huggingface.co; empty for a model that starts from scratch
  std::string_view weights_licence;
  SizeRule size;
  int batch = 0;
  double adamw_rate = 0;  ///< at batch 16, from pretrained weights
  bool suits_a_cpu = false;
  /// The model's tensors are declared but not yet allocated.
  std::unique_ptr<Detector> (*build)(const ModelDescription&) = nullptr;
  bool masks = false;
  int norm_group = 0;  ///< see ModelDescription
  SgdOptions sgd;
  double scratch_adamw_rate = 1e-3;  ///< at batch 16
  double statistics_momentum = 0.1;  ///< a step's least share in a BatchNorm's running statistics
  Augmentations augmentations{.flip = true, .scale = true, .color = true};
  bool average = false;  ///< whether the result is a running average of the weights
  double epochs = 24;
  int64_t fewest_steps = 500;
  int largest_batch = 0;        ///< if above `batch`, a long run's batch grows towards this
  PublishedFile coco_weights;   ///< with no name where there are none
  bool masks_in_boxes = false;  ///< the convention of its new runs

  bool has_coco_weights() const { return !coco_weights.name.empty(); }
  bool has_imagenet_backbone() const { return !imagenet_repository.empty(); }
};

/// By family, and smallest first within one.
std::span<const ModelEntry> model_catalog();

/// Null for an unknown name.
const ModelEntry* find_model(std::string_view name);

/// The model that `file` names. Throws `newer-format` for an unknown one.
const ModelEntry& model_called(std::string_view name, const fs::path& file);

/// On a CPU, this is also the model that needs the least memory.
const ModelEntry& default_model(bool on_cpu, bool masks);

}  // namespace lanner
