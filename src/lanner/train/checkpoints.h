#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "lanner/models/weights/weights.h"
#include "lanner/train/recovery.h"
#include "lanner/train/run_state.h"

namespace lanner {

/// A checkpoint whose checksum has been verified.
struct Checkpoint {
  fs::path file;
  RunState state;
};

/// Fills a learner's state. A finished run's checkpoint may leave its frozen tensors to the run's weights files.
void load_checkpoint(const fs::path& file, const RunFiles& run, const std::vector<StoredTensor>& tensors);

/// A run's checkpoints/ folder. Each is a weights file that also holds the optimiser's tensors and the RunState.
/// The newest two are kept, and the first, which a rollback can always return to.
class Checkpoints {
 public:
  static constexpr int most_kept = 3;

  explicit Checkpoints(const fs::path& run_folder) : folder_(run_folder / "checkpoints") {}

  /// Older ones go only once the new one is on disk. Those of later steps go too: they are of an abandoned future.
  void save(const std::vector<StoredTensor>& tensors, const ModelDescription& description, const RunState& state) const;

  /// The newest sound checkpoint of a step before `before_step`. Each damaged one that it passes is added to `passed`.
  std::optional<Checkpoint> newest(std::vector<Recovery>& passed,
                                   int64_t before_step = std::numeric_limits<int64_t>::max()) const;

  /// Deletes all but the newest `count`, and with `keep_first` the oldest.
  void prune(size_t count, bool keep_first) const;

  int64_t bytes_on_disk() const;

  /// By step.
  std::map<int64_t, fs::path> files() const;

 private:
  fs::path folder_;
};

/// Saves a run as it trains: its checkpoints, its last weights and metrics.csv. Only the leader writes.
class Checkpointer {
 public:
  Checkpointer(RunContext& run, Recoveries& recoveries)
      : run_(run), recoveries_(recoveries), folder_(run.files.folder) {}

  bool is_due() const { return run_.job.controls.checkpoint_every.has_passed(saved_, run_.now()); }
  bool has_unsaved_steps() const { return run_.state.now.step > saved_.step; }
  /// That the latest `save` took.
  double seconds() const { return seconds_; }

  void save();
  /// Throws `cannot-write` if the drive does not give back what it was given.
  void save_and_read_back();
  /// For a run that has finished, whose two weights files are sound.
  void keep_only_the_last();
  /// The weights that users get: the average, where the recipe has one.
  void save_weights_to(const fs::path& file);

 private:
  RunContext& run_;
  Recoveries& recoveries_;
  Checkpoints folder_;
  Moment saved_;
  double seconds_ = 0;
};

}  // namespace lanner
