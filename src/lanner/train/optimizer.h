#pragma once

#include <vector>

#include "lanner/models/weights.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// SGD with momentum, or AdamW, over a store's flat buffers. Biases and norms have no weight decay.
class Optimizer {
 public:
  /// Allocates the store's gradients, and the optimiser's own state.
  Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels);

  /// Applies gradients / divisor as update number `update`, counted from 1.
  /// If it fails to allocate, calling it again with the same arguments completes the update.
  void update(double rate, double divisor, int64_t update);

  std::vector<StoredTensor> state() const;

 private:
  void update_part(int64_t begin, int64_t end, double rate, double decay, double divisor, int64_t update) const;

  Parameters* store_;
  OptimizerKind kind_;
  Kernels kernels_;
  Tensor momentum_;
  Tensor variance_;  ///< AdamW only
  bool half_done_ = false;
};

}  // namespace lanner
