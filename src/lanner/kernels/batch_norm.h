#pragma once

#include <span>
#include <vector>

#include "lanner/kernels/channelwise.h"

namespace lanner::kernels {

/// The sum of up to three BatchNorms in training, then perhaps a ReLU. `forward` keeps the statistics for `backward`.
class BatchNormSum {
 public:
  /// Gain and shift have one value per channel. All three outlive this.
  struct Branch {
    const float* input;
    const float* gain;
    const float* shift;
  };

  /// Where a branch's results go. All but `input` have one value per channel.
  struct Gradients {
    float* input;
    float* gain;
    float* shift;
    float* mean;  ///< summed over the groups, as is the unbiased variance
    float* variance;
  };

  /// Each image of `shape` is one group: the pixels that share statistics.
  BatchNormSum(const ImageShape& shape, std::vector<Branch> branches, double epsilon);

  void forward(bool relu, float* output);
  /// `activated` is the output if it had a ReLU, and else null.
  void backward(const float* gradient, const float* activated, std::span<const Gradients> results) const;

 private:
  Operands inputs() const;

  ImageShape shape_;
  std::vector<Branch> branches_;
  double epsilon_;
  std::vector<std::vector<double>> means_;  ///< for each branch, [groups, channels]
  std::vector<std::vector<double>> variances_;
};

}  // namespace lanner::kernels
