#pragma once

#include <vector>

#include "lanner/kernels/image.h"

namespace lanner::kernels {

/// GroupNorm over channels-last floats, with a multiple of 16 channels. `forward` keeps each group's statistics for
/// `backward`. Results do not depend on the number of threads.
class GroupNorm {
 public:
  /// `gain` has one value per channel, and outlives this.
  GroupNorm(const ImageShape& shape, int64_t groups, double epsilon, const float* gain);

  /// The epilogue's bias, which must be set, is the norm's shift.
  void forward(const float* input, const Epilogue& epilogue, float* output);
  /// `gradient` is with respect to the value before the ReLU.
  void backward(const float* input, const float* gradient, float* input_gradient, float* gain_gradient,
                float* shift_gradient) const;

 private:
  ImageShape shape_;
  int64_t group_width_;
  double epsilon_;
  const float* gain_;
  std::vector<double> means_;  ///< [images, groups]
  std::vector<double> inverse_deviations_;
};

}  // namespace lanner::kernels
