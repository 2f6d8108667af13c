#pragma once

#include <functional>
#include <vector>

#include "lanner/models/weights/weights.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// SGD with momentum, or AdamW, over a store's flat buffers. Biases and norms have no weight decay.
class Optimizer {
 public:
  /// Calls that each change nothing unless they complete.
  using Stages = std::vector<std::function<void()>>;

  /// Allocates the store's gradients, and the optimiser's own state.
  Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels, OptimizerOptions options = {});

  /// Applies gradients / divisor as update number `update`, counted from 1, and then does `after`.
  /// If it fails to allocate, calling it again with the same arguments completes the update.
  void update(double rate, double divisor, int64_t update, const Stages& after = {});

  std::vector<StoredTensor> state() const;

 private:
  /// A stretch of the buffers whose tensors have one role and one group.
  struct Segment {
    int64_t begin = 0;
    bool decayed = false;
    double rate_scale = 1;
  };

  Stages stages_for(int64_t begin, int64_t end, double rate, double decay, double divisor, int64_t update) const;

  Parameters* store_;
  OptimizerKind kind_;
  Kernels kernels_;
  OptimizerOptions options_;
  std::vector<Segment> segments_;
  Tensor momentum_;
  Tensor variance_;         ///< AdamW only
  size_t stages_done_ = 0;  ///< of an update that was interrupted
};

}  // namespace lanner
