#pragma once

#include "lanner/base/files.h"

// A run's weights and checkpoints carry a checksum, so they need not be in their folder's ledger to be the run's.

namespace lanner {

/// Whether it is anything but weights with Lanner's checksum, sound or damaged.
bool is_foreign_weights(const fs::path& file);

/// Lets a run replace or delete a file that its ledger lacks: sound weights are entered, and damaged ones set aside.
void reclaim_weights(const fs::path& file);

}  // namespace lanner
