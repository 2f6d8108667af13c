#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "lanner/models/description.h"

namespace lanner {

class Detector;

/// One model that Lanner can train, with its defaults.
struct ModelEntry {
  std::string_view name;
  std::string_view summary;
  std::string_view imagenet_repository;  ///< on huggingface.co
  std::string_view weights_licence;
  SizeRule size;
  int batch = 0;
  double adamw_rate = 0;     ///< at batch 16, from pretrained weights
  bool suits_a_cpu = false;  ///< the first model that does is the default there; the first that does not, elsewhere
  /// The model's tensors are declared but not yet allocated.
  std::unique_ptr<Detector> (*build)(const ModelDescription&) = nullptr;
};

/// Smallest first.
std::span<const ModelEntry> model_catalog();

/// Null for an unknown name.
const ModelEntry* find_model(std::string_view name);

}  // namespace lanner
