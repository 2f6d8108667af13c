#pragma once

#include <functional>
#include <vector>

#include "lanner/models/weights/weights.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// SGD with momentum, AdamW or Muon, over a store's flat buffers. Biases and norms have no weight decay. Muon takes the
/// matrices of hidden layers, and leaves the other tensors to AdamW.
class Optimizer {
 public:
  /// Calls that each change nothing unless they complete.
  using Stages = std::vector<std::function<void()>>;

  /// Allocates the store's gradients, and the optimiser's own state.
  Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels, OptimizerOptions options = {});

  /// Applies gradients / divisor as update number `update`, counted from 1, and then does `after`.
  /// If it fails to allocate, calling it again with the same arguments completes the update.
  void update(double rate, double divisor, int64_t update, const Stages& after = {});

  /// Takes the memory that an update takes, and changes nothing.
  void rehearse();

  std::vector<StoredTensor> state() const;

 private:
  /// A stretch of the buffers whose tensors have one role and one group.
  struct Segment {
    int64_t begin = 0;
    bool decayed = false;
    double rate_scale = 1;
    bool by_muon = false;
  };

  struct Matrix {
    const Parameter* parameter;
    double rate_scale;
  };

  Stages stages_for(int64_t begin, int64_t end, double rate, double decay, double divisor, int64_t update) const;
  /// Leaves each element's Nesterov momentum in the gradients' buffer.
  Stages momentum_stages(int64_t begin, int64_t end, double divisor) const;
  Stages matrix_stages(double rate);

  Parameters* store_;
  OptimizerKind kind_;
  Kernels kernels_;
  OptimizerOptions options_;
  std::vector<Segment> segments_;
  std::vector<Matrix> matrices_;
  std::vector<Tensor> directions_;  ///< of those, during an update
  Tensor momentum_;
  Tensor variance_;         ///< not for SGD
  size_t stages_done_ = 0;  ///< of an update that was interrupted
};

}  // namespace lanner
