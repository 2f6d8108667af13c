#pragma once

#include <string>

#include "lanner/models/description.h"
#include "lanner/models/parameters.h"
#include "lanner/ops/chain.h"

namespace lanner {

/// A convolution, or a fully connected layer, with a bias.
struct Layer {
  Parameter* weight = nullptr;
  Parameter* bias = nullptr;

  Fused plain() const { return {.weight = weight->value, .bias = bias->value}; }
  Fused with_relu() const { return {.weight = weight->value, .bias = bias->value, .relu = true}; }
};

/// Adds NAME.weight and NAME.bias. A deviation of 0 stands for 1 / sqrt(3 fan-in), PyTorch's default.
Layer add_layer(Parameters& store, const std::string& name, std::vector<int64_t> shape, double deviation = 0);

/// The same for a layer with an output for each class, whose scores start at one in a hundred.
Layer add_class_layer(Parameters& store, const std::string& name, std::vector<int64_t> shape, double deviation);

/// A LayerNorm's gain, as its weight, and its shift.
Layer add_layer_norm(Parameters& store, const std::string& name, int64_t channels);

struct NormedConvOptions {
  std::string conv_name;
  std::string norm_name;
  int64_t in = 0;
  int64_t out = 0;
  int64_t kernel = 1;
  int64_t stride = 1;
  Norm norm = Norm::frozen;
  bool trained = true;
  double gain = 1;        ///< the norm's starting scale
  double deviation = 0;   ///< of the starting weights; 0 stands for sqrt(2 / fan-out)
  bool bias = false;      ///< only before a GroupNorm
  double epsilon = 1e-5;  ///< of a frozen BatchNorm
};

/// A convolution, then a frozen BatchNorm or a GroupNorm.
class NormedConv {
 public:
  NormedConv(Parameters& store, const NormedConvOptions& options);

  /// `residual`, if defined, is added before the ReLU.
  Tensor operator()(const Tensor& input, bool relu, Kernels kernels, const Tensor& residual = {}) const;
  /// With a GroupNorm and a ReLU, on an input whose last channels are `shared`: [1, C, H, W] on the host, for each
  /// image.
  Tensor with_channels(const Tensor& input, const Tensor& shared, Kernels kernels) const;

 private:
  int64_t stride_;
  double epsilon_;
  const Parameter* weight_;
  const Parameter* bias_ = nullptr;
  const Parameter* gain_;
  const Parameter* shift_;
  const Parameter* mean_ = nullptr;  ///< null for GroupNorm
  const Parameter* variance_ = nullptr;
};

/// 3x3 convolutions with GroupNorm and ReLU, named NAME.0, NAME.3 ... with each norm one further.
std::vector<NormedConv> add_tower(Parameters& store, const std::string& name, int64_t in, int64_t width, int depth,
                                  bool bias);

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

  /// `residual`, if defined, is added before the ReLU, and only outside training.
  Tensor operator()(const Tensor& input, bool relu, Pass pass, const Tensor& residual = {}) const;

  /// The convolution's result, ready to be normalised.
  NormBranch branch(const Tensor& input, Kernels kernels) const;
  Fused folded() const { return norm_.folded_into(weight_->value); }
  ChainLink link(bool relu) const { return {weight_->value, stride_, norm_.over({}), relu}; }
  double epsilon() const { return norm_.epsilon(); }

 private:
  int64_t stride_;
  const Parameter* weight_;
  BatchNorm norm_;
};

/// Such layers in a row, which train as one normed_chain.
class ConvChain {
 public:
  /// With `adds_input`, the last layer has no ReLU.
  explicit ConvChain(bool adds_input = false) : adds_input_(adds_input) {}

  void add(const BatchNormConv& layer, bool relu) { layers_.emplace_back(layer, relu); }
  Tensor operator()(const Tensor& input, Pass pass) const;

 private:
  bool adds_input_;
  std::vector<std::pair<BatchNormConv, bool>> layers_;
};

}  // namespace lanner
