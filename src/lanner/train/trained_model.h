#pragma once

#include <functional>
#include <memory>

#include "lanner/models/catalog.h"
#include "lanner/train/inference.h"

namespace lanner {

/// MODEL as users give it: a weights file, or a run folder, which stands for its best weights or else its last.
fs::path weights_file_of(const fs::path& model);

/// A weights file, loaded on a device.
class TrainedModel {
 public:
  TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer);
  ~TrainedModel();

  const ModelDescription& description() const;

  /// Calls `work` under the fastest plan for these images, and under smaller ones while it runs out of memory.
  void use(std::span<const ImageFile* const> images,
           const std::function<void(const ImageFile&, const Error&)>& on_unreadable,
           const std::function<void(const Inference&)>& work) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// The description in a weights file that Lanner wrote; nothing for another safetensors file.
std::optional<ModelDescription> description_in(const fs::path& file);

/// The parameters of a model with this many classes.
int64_t parameter_count(const ModelEntry& entry, int classes);

}  // namespace lanner
