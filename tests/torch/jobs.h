#pragma once

#include "lanner/models/weights.h"
#include "lanner/train/trainer.h"
#include "support.h"

namespace lanner {

/// A short run from scratch on the tiny dataset.
inline Job tiny_job(const ModelEntry& entry, int64_t steps, OptimizerKind optimizer = OptimizerKind::sgd) {
  const Dataset& dataset = tiny_dataset();
  return {.recipe = {.entry = &entry,
                     .model = {std::string(entry.name), dataset.classes, Norm::group, {64, 64}},
                     .weights = "none",
                     .optimizer = optimizer,
                     .batch = 4,
                     .lr = optimizer == OptimizerKind::sgd ? 0.005 : 5e-4,
                     .length = {steps},
                     .augmentations = {true, true, true}},
          .dataset = &dataset,
          .resources = {.device = "cpu", .threads = 2}};
}

struct Finished {
  RunFiles files{scratch_folder()};
  RunOutcome outcome;
  std::optional<Error> error;

  Finished& run(const Job& job, const Observer& observer = {}) {
    error.reset();
    try {
      run_job(job, {files}, observer, outcome);
    } catch (const Error& thrown) {
      error = thrown;
    }
    return *this;
  }

  std::string error_code() const { return error ? error->diagnostics()[0].code : ""; }
  int64_t recoveries(const std::string& kind) const {
    return std::ranges::count(outcome.state.recoveries, kind, &Recovery::kind);
  }

  /// All of last.safetensors, as one vector.
  Tensor weights() const {
    const SafetensorsReader reader(files.last());
    std::vector<float> values;
    for (const TensorEntry& entry : reader.entries()) {
      const size_t bytes = byte_size(entry);
      values.resize(values.size() + bytes / sizeof(float));
      reader.read(entry, {reinterpret_cast<char*>(values.data() + values.size()) - bytes, bytes});
    }
    return upload(values, at::kCPU);
  }
};

inline Finished finish(const Job& job, const Observer& observer = {}) { return Finished().run(job, observer); }

}  // namespace lanner
