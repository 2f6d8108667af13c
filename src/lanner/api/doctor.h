#pragma once

#include "lanner/base/observer.h"
#include "lanner/machine/gpu.h"

namespace lanner {

struct DoctorReport {
  std::string processor;
  int cores = 0;
  int64_t memory_bytes = 0;  ///< that a run could take
  int64_t disk_bytes = 0;    ///< free in the current folder
  Trial cpu_trial;
  GpuFacts facts;
  /// Errors if there is a GPU and none can be used, or if the CPU cannot; otherwise warnings.
  Diagnostics diagnostics;
};

/// What this machine can train on. The driver is asked, and each device is tried, in a child process with a time limit.
/// Call it before any tensor work, which a forked process could not go on with.
DoctorReport doctor(const Observer& observer = {}, double patience_seconds = 90);

/// The LibTorch in this process. It starts no device.
TorchBuild libtorch_build();

}  // namespace lanner
