#pragma once

#include <span>

#include "lanner/kernels/fused.h"
#include "lanner/kernels/norms.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {

/// Convolutions in a row, each with a BatchNorm in training and perhaps a ReLU. All images share the statistics.
/// `forward` keeps only each convolution's own result for `backward`.
class NormedChain {
 public:
  /// What it points to outlives the chain. The gradients and the two sums are added to.
  struct Link {
    Convolution conv;
    const float* gain;
    const float* shift;
    bool relu;
    float* weight_gradient;
    float* gain_gradient;
    float* shift_gradient;
    float* mean_sum;  ///< gains the mean once for each image
    float* variance_sum;
  };

  /// Null where no fused algorithm takes it.
  static const FusedAlgorithm* algorithm_for(const Convolution& conv, bool needs_input_gradient);

  NormedChain(std::vector<Link> links, double epsilon) : links_(std::move(links)), epsilon_(epsilon) {}

  /// `residual` may be null. It is added at the end, where there must then be no ReLU. `input` outlives the chain.
  void forward(const float* input, const float* residual, float* output);
  /// Only once. `input_gradient` may be null, and leaves the residual out.
  void backward(const float* gradient, float* input_gradient);

 private:
  /// A convolution's result, and what normalises it.
  struct Result {
    Scratch values;
    std::vector<Moments> moments;
    std::vector<float> scale, shift;
  };

  /// What the link with this index reads.
  LazyImage input_of(size_t index) const;

  std::vector<Link> links_;
  double epsilon_;
  const float* input_ = nullptr;
  std::vector<Result> results_;
};

}  // namespace lanner::kernels
