#pragma once

#include <functional>
#include <memory>

#include "lanner/models/catalog.h"
#include "lanner/train/inference.h"

namespace lanner {

/// MODEL as users give it: a weights file, or a run folder, which stands for its best weights or else its last.
fs::path weights_file_of(const fs::path& model);

/// What the user says of a model, in place of what its file says or leaves unsaid.
struct ModelChoices {
  std::optional<SizeRule> size;
  std::vector<std::string> class_names;
};

/// A weights file from any source, loaded on a device.
class TrainedModel final : public Finder {
 public:
  TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer,
               const ModelChoices& choices = {});
  ~TrainedModel() override;

  const ModelDescription& description() const override;
  const Detector& detector() const;
  void find_each(std::span<const ImageFile* const> images, const Search& search, const Observer& observer,
                 const TakeFound& take) const override;

  /// Calls `work` under the fastest plan for these images, and under smaller ones while it runs out of memory.
  void use(std::span<const ImageFile* const> images,
           const std::function<void(const ImageFile&, const Error&)>& on_unreadable,
           const std::function<void(const Inference&)>& work) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// The model in a weights file from any source; nothing for a backbone alone.
std::optional<ModelDescription> description_in(const fs::path& file);

/// The parameters of a model with this many classes.
int64_t parameter_count(const ModelEntry& entry, int classes);

}  // namespace lanner
