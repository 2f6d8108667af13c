#include "lanner/models/layers/layers.h"

#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include <cmath>

#include "lanner/ops/deployed_weights.h"
#include "lanner/ops/norms.h"

namespace lanner {

Layer add_layer(Parameters& store, const std::string& name, std::vector<int64_t> shape, double deviation) {
  const int64_t out = shape[0];
  const int64_t fan_in = c10::multiply_integers(shape) / out;
  if (deviation == 0) deviation = 1 / std::sqrt(3.0 * static_cast<double>(fan_in));
  return {store.add({.name = name + ".weight", .shape = std::move(shape), .deviation = deviation}),
          store.add({.name = name + ".bias", .shape = {out}, .role = Role::undecayed})};
}

Layer add_class_layer(Parameters& store, const std::string& name, std::vector<int64_t> shape, double deviation) {
  const Layer layer = add_layer(store, name, std::move(shape));
  layer.weight->deviation = deviation;
  layer.bias->mean = -std::log(99.0);
  layer.weight->per_class = layer.bias->per_class = true;
  return layer;
}

Layer add_layer_norm(Parameters& store, const std::string& name, int64_t channels) {
  return {store.add({.name = name + ".weight", .shape = {channels}, .role = Role::undecayed, .mean = 1}),
          store.add({.name = name + ".bias", .shape = {channels}, .role = Role::undecayed})};
}

NormedConv::NormedConv(Parameters& store, const NormedConvOptions& options)
    : stride_(options.stride), epsilon_(options.epsilon) {
  const int64_t fan_out = options.out * options.kernel * options.kernel;
  weight_ = store.add(
      {.name = options.conv_name + ".weight",
       .shape = {options.out, options.in, options.kernel, options.kernel},
       .role = options.trained ? Role::decayed : Role::frozen,
       .deviation = options.deviation > 0 ? options.deviation : std::sqrt(2.0 / static_cast<double>(fan_out))});
  if (options.bias)
    bias_ = store.add({.name = options.conv_name + ".bias", .shape = {options.out}, .role = Role::undecayed});
  const Role role = options.norm == Norm::frozen ? Role::constant : options.trained ? Role::undecayed : Role::frozen;
  const auto add = [&](const char* suffix, double value) {
    return store.add({.name = options.norm_name + suffix, .shape = {options.out}, .role = role, .mean = value});
  };
  gain_ = add(".weight", options.gain);
  shift_ = add(".bias", 0);
  if (options.norm == Norm::frozen) {
    mean_ = add(".running_mean", 0);
    variance_ = add(".running_var", 1);
  }
}

Tensor NormedConv::operator()(const Tensor& input, bool relu, Kernels kernels, const Tensor& residual) const {
  if (mean_ == nullptr) {
    const Tensor product =
        conv2d(input, {.weight = weight_->value, .bias = bias_ != nullptr ? bias_->value : Tensor()}, stride_, kernels);
    return group_norm(product, {gain_->value, {}, shift_->value, residual, relu}, kernels);
  }
  Fused layer = folded_once(weight_, [&] {
    const Tensor scale = gain_->value * (variance_->value + epsilon_).rsqrt();
    return Fused{weight_->value, scale, shift_->value - mean_->value * scale};
  });
  layer.residual = residual;
  layer.relu = relu;
  return conv2d(input, layer, stride_, kernels);
}

Tensor NormedConv::with_channels(const Tensor& input, const Tensor& shared, Kernels kernels) const {
  // Two convolutions, so that the large one keeps a round number of channels.
  const auto weights = weight_->value.split_with_sizes({input.size(1), shared.size(1)}, 1);
  const Tensor product =
      conv2d(input, {.weight = weights[0]}, stride_, kernels) +
      conv2d(to_device(shared, input.device()).to(input.dtype()), {.weight = weights[1]}, stride_, kernels);
  return group_norm(product, {.weight = gain_->value, .bias = shift_->value, .relu = true}, kernels);
}

std::vector<NormedConv> add_tower(Parameters& store, const std::string& name, int64_t in, int64_t width, int depth,
                                  bool bias) {
  std::vector<NormedConv> tower;
  for (int i = 0; i < depth; ++i) {
    tower.emplace_back(store, NormedConvOptions{.conv_name = fmt::format("{}.{}", name, 3 * i),
                                                .norm_name = fmt::format("{}.{}", name, 3 * i + 1),
                                                .in = i == 0 ? in : width,
                                                .out = width,
                                                .kernel = 3,
                                                .norm = Norm::group,
                                                .deviation = 0.01,
                                                .bias = bias});
  }
  return tower;
}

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

Tensor BatchNormConv::operator()(const Tensor& input, bool relu, Pass pass, const Tensor& residual) const {
  if (pass.trains()) {
    return batch_norm_sum({branch(input, pass.kernels)}, {pass.norm_group, norm_.epsilon(), relu}, pass.kernels);
  }
  Fused layer = folded_once(weight_, [&] { return folded(); });
  layer.residual = residual;
  layer.relu = relu;
  return conv2d(input, layer, stride_, pass.kernels);
}

Tensor ConvChain::operator()(const Tensor& input, Pass pass) const {
  if (pass.trains()) {
    std::vector<ChainLink> links;
    for (const auto& [layer, relu] : layers_) links.push_back(layer.link(relu));
    return normed_chain(input, links, adds_input_, {pass.norm_group, layers_[0].first.epsilon()}, pass.kernels);
  }
  Tensor map = input;
  for (const auto& [layer, relu] : layers_)
    map = layer(map, relu, pass, adds_input_ && &layer == &layers_.back().first ? input : Tensor());
  return map;
}

}  // namespace lanner
