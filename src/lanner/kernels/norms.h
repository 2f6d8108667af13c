#pragma once

#include <span>
#include <vector>

#include "lanner/kernels/image.h"
#include "lanner/kernels/parallel.h"

// Norms, and the two passes that they are made of. Channel counts are multiples of channel_multiple, and results do not
// depend on the number of threads.
namespace lanner::kernels {

inline Operands only(const float* image, const float* gate = nullptr) { return {{image}, 1, gate}; }

/// Sums over each image's pixels. Each vector of numbers is [images, channels].
struct ChannelSums {
  std::vector<double> plain;
  std::vector<std::vector<double>> products;  ///< with each of the others
};

ChannelSums channel_sums(const ImageShape& shape, const Operands& a, const Operands& others,
                         const SimdKernels& simd = best_simd_kernels());

/// Scales and shifts are [images, channels] here. The mixes go piece by piece together, so they share their reads.
void mix_channels(const ImageShape& shape, const std::vector<Mix>& mixes,
                  const SimdKernels& simd = best_simd_kernels());

/// For one channel of a BatchNorm: its input's gradient is of_gradient x gradient + of_input x input + constant.
struct NormGradient {
  float of_gradient;
  float of_input;
  float constant;
  float gain;  ///< the gain's own gradient
};

/// The statistics of one channel of a BatchNorm's input.
struct Moments {
  Moments(double sum, double squares, double values)
      : count(values), mean(sum / count), variance(std::max(squares / count - mean * mean, 0.0)) {}

  float scale(float gain, double epsilon) const;
  double unbiased_variance() const { return variance * count / std::max(count - 1, 1.0); }
  /// From the sums of the output's gradient, and of its products with the input.
  NormGradient gradient(float gain, double epsilon, double sum, double products) const;

  double count;
  double mean;
  double variance;
};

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
  std::vector<std::vector<Moments>> moments_;  ///< for each branch, [groups, channels]
};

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
