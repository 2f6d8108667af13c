#pragma once

#include "lanner/base/files.h"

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

}  // namespace lanner
