#pragma once

#include <functional>
#include <memory>

#include "lanner/base/files.h"
#include "lanner/inference/plan.h"
#include "lanner/inference/predictor.h"
#include "lanner/models/catalog.h"

namespace lanner {

/// The files of a run folder, beside checkpoints/.
struct RunFiles {
  fs::path folder;

  fs::path recipe() const { return folder / "recipe.yaml"; }
  fs::path dataset() const { return folder / "dataset.json"; }
  fs::path best() const { return folder / "best.safetensors"; }
  fs::path last() const { return folder / "last.safetensors"; }
  fs::path metrics() const { return folder / "metrics.csv"; }
  fs::path summary() const { return folder / "summary.json"; }
  fs::path report() const { return folder / "report.html"; }
  fs::path events() const { return folder / "tensorboard"; }
};

/// MODEL as users give it: a weights file, or a run folder, which stands for its best weights or else its last.
fs::path weights_file_of(const fs::path& model);
/// The same, with a warning where it is the last.
fs::path weights_in_run(const fs::path& model, const Observer& observer);
/// The same, or where no such path exists, the name of a model, which stands for its published detector and fetches it.
fs::path weights_file_of(const fs::path& model, const Observer& observer);

/// Refuses a file unless it holds just this model: every tensor that it needs, and no other but known spares.
void require_model_in(const fs::path& file, const ModelSpec& spec);

/// What the user says of a model, in place of what its file says or leaves unsaid.
struct ModelChoices {
  std::optional<SizeRule> size;
  std::vector<std::string> class_names;
};

/// A weights file from any source, loaded on a device.
class TrainedModel final : public Predictor {
 public:
  TrainedModel(const fs::path& file, const Resources& resources, const Observer& observer,
               const ModelChoices& choices = {});
  /// With weights that have learned nothing, to be timed.
  TrainedModel(ModelDescription description, const Resources& resources, const Observer& observer);
  ~TrainedModel() override;

  const ModelDescription& description() const override;
  const Detector& detector() const;
  void detect_each(std::span<const ImageFile* const> images, const PredictorOptions& options, const Observer& observer,
                   const TakeDetections& take) const override;
  void require_room_for(const ImageFile& image) const override;

 private:
  struct Parts;
  /// Its tensors are zeros.
  void build(ModelDescription description, const fs::path& file, const Resources& resources, const Observer& observer);

  std::unique_ptr<Parts> parts_;
};

/// The model in a weights file from any source; nothing for a backbone alone.
std::optional<ModelDescription> description_in(const fs::path& file);

}  // namespace lanner
