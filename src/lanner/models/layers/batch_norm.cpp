#include "lanner/models/layers/batch_norm.h"

namespace lanner {

BatchNorm::BatchNorm(Parameters& store, const std::string& name, int64_t channels, double epsilon)
    : epsilon_(epsilon),
      gain_(store.add({.name = name + ".weight", .shape = {channels}, .role = Role::undecayed, .mean = 1})),
      shift_(store.add({.name = name + ".bias", .shape = {channels}, .role = Role::undecayed})),
      mean_(store.add({.name = name + ".running_mean", .shape = {channels}, .role = Role::statistic})),
      variance_(store.add({.name = name + ".running_var", .shape = {channels}, .role = Role::statistic, .mean = 1})) {}

NormBranch BatchNorm::over(const Tensor& input) const {
  return {input, gain_->value, shift_->value, mean_->value.grad(), variance_->value.grad()};
}

Fused BatchNorm::folded_into(const Tensor& weight) const {
  const Tensor scale = gain_->value * (variance_->value + epsilon_).rsqrt();
  return {.weight = weight * scale.view({-1, 1, 1, 1}), .bias = shift_->value - mean_->value * scale};
}

BatchNormConv::BatchNormConv(Parameters& store, const NormedConvOptions& options, double epsilon)
    : stride_(options.stride),
      weight_(store.add({.name = options.conv_name + ".weight",
                         .shape = {options.out, options.in, options.kernel, options.kernel},
                         .deviation = options.deviation})),
      norm_(store, options.norm_name, options.out, epsilon) {}

NormBranch BatchNormConv::branch(const Tensor& input, Kernels kernels) const {
  return norm_.over(conv2d(input, {.weight = weight_->value}, stride_, kernels));
}

Tensor BatchNormConv::operator()(const Tensor& input, bool relu, Pass pass) const {
  if (pass.trains()) {
    return batch_norm_sum({branch(input, pass.kernels)}, {pass.norm_group, norm_.epsilon(), relu}, pass.kernels);
  }
  Fused layer = folded();
  layer.relu = relu;
  return conv2d(input, layer, stride_, pass.kernels);
}

}  // namespace lanner
