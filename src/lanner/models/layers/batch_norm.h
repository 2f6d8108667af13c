#pragma once

#include <string>

#include "lanner/models/layers/layers.h"
#include "lanner/ops/batch_norm.h"

namespace lanner {

/// How layers with a trainable BatchNorm run.
struct Pass {
  Kernels kernels = Kernels::tuned;
  int64_t norm_group = 0;  ///< in training, the images that share statistics; 0 uses the running ones
  Precision precision = Precision::fp32;

  bool trains() const { return norm_group > 0; }
};

/// A trainable BatchNorm's tensors.
class BatchNorm {
 public:
  BatchNorm(Parameters& store, const std::string& name, int64_t channels, double epsilon);

  double epsilon() const { return epsilon_; }
  NormBranch over(const Tensor& input) const;
  /// A convolution with this weight, then this norm under its running statistics, as one layer.
  Fused folded_into(const Tensor& weight) const;

 private:
  double epsilon_;
  const Parameter* gain_;
  const Parameter* shift_;
  const Parameter* mean_;
  const Parameter* variance_;
};

/// A convolution with no bias, then a trainable BatchNorm. The options' norm, gain and bias do not apply.
class BatchNormConv {
 public:
  BatchNormConv(Parameters& store, const NormedConvOptions& options, double epsilon);

  Tensor operator()(const Tensor& input, bool relu, Pass pass) const;

  /// The convolution's result, ready to be normalised.
  NormBranch branch(const Tensor& input, Kernels kernels) const;
  Fused folded() const { return norm_.folded_into(weight_->value); }

 private:
  int64_t stride_;
  const Parameter* weight_;
  BatchNorm norm_;
};

}  // namespace lanner
