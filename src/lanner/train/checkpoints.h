#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "lanner/models/weights.h"
#include "lanner/train/run_state.h"

namespace lanner {

/// A checkpoint whose checksum has been verified.
struct Checkpoint {
  fs::path file;
  RunState state;
};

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

 private:
  /// By step.
  std::map<int64_t, fs::path> files() const;

  fs::path folder_;
};

}  // namespace lanner
