#pragma once

#include "lanner/models/catalog.h"
#include "lanner/models/detector.h"
#include "lanner/models/weights/weights.h"
#include "lanner/train/invocation.h"
#include "support.h"

namespace lanner {

/// A short run from scratch on the tiny dataset. On a busy machine, a second thread would take ten times as long to
/// wake as its work does.
inline Job tiny_job(const ModelSpec& spec, int64_t steps, OptimizerKind optimizer = OptimizerKind::sgd) {
  const Dataset& dataset = tiny_dataset(spec.task);
  return {.recipe = {.model = {.name = spec.name,
                               .classes = dataset.classes,
                               .norm = Norm::group,
                               .size = spec.size.with_sides({64, 64}),
                               .task = spec.task,
                               .edges = spec.encoder.has_value()},
                     .weights = "none",
                     .optimizer = optimizer,
                     .batch = 4,
                     .lr = optimizer == OptimizerKind::sgd ? 0.005 : 5e-4,
                     .length = {steps},
                     .augmentations = {true, true, true},
                     .spec = &spec},
          .dataset = &dataset,
          .resources = {.device = "cpu", .threads = 1}};
}

struct Finished {
  RunFiles files{scratch_folder()};
  RunOutcome outcome;
  std::optional<Error> error;
  /// A run's folder is large, so it goes with the last copy of this.
  std::shared_ptr<void> remover{nullptr, [folder = files.folder](void*) { fs::remove_all(folder); }};

  Finished& run(Job job, const Observer& observer = {}) {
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

/// How far two runs of one job are apart, as a share of what `expected` changed: the weights themselves would agree
/// even if neither had learned. Trained tensors and running statistics are judged apart, and the worse counts.
inline double update_error(const Job& job, const Finished& actual, const Finished& expected) {
  const auto model = job.recipe.spec->build(job.recipe.model);
  Parameters& store = model->parameters();
  store.allocate(at::kCPU, Kernels::tuned);
  load_starting_weights(store, job.recipe.model, {}, job.recipe.seed, {});
  const Tensor start = store.values().clone();
  const auto update_of = [&](const Finished& run) {
    load_tensors(SafetensorsReader(run.files.last()), stored_tensors(store));
    return (store.values() - start).tensor_split({store.end_of(Role::undecayed), store.end_of(Role::statistic)});
  };
  const auto own = update_of(actual);
  const auto wanted = update_of(expected);
  EXPECT_GT(wanted[0].norm().item<double>(), 0);
  return std::max(relative_error(own[0], wanted[0]), relative_error(own[1], wanted[1]));
}

inline Finished finish(const Job& job, const Observer& observer = {}) { return Finished().run(job, observer); }

}  // namespace lanner
