#pragma once

#include <optional>

#include "lanner/machine/library.h"
#include "lanner/ranks/team.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// Adds up a flat buffer of floats over a team's ranks: through NCCL between GPUs, and else through MPI.
class GradientSum {
 public:
  /// Every rank makes one, and they try it out. Throws `nccl-failed`.
  GradientSum(Team& team, Device device, bool through_nccl);

  void operator()(const Tensor& values) const;

 private:
  void check(int status) const;

  Team& team_;
  std::optional<Library> nccl_;
  void* communicator_ = nullptr;  ///< never destroyed, since that would wait for ranks that may be gone
};

}  // namespace lanner
