#include "lanner/kernels/batch_norm.h"

#include <array>
#include <cmath>

namespace lanner::kernels {

BatchNormSum::BatchNormSum(const ImageShape& shape, std::vector<Branch> branches, double epsilon)
    : shape_(shape), branches_(std::move(branches)), epsilon_(epsilon) {}

Operands BatchNormSum::inputs() const {
  Operands operands{};
  for (const Branch& branch : branches_) operands.images[operands.count++] = branch.input;
  return operands;
}

void BatchNormSum::forward(bool relu, float* output) {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width);
  std::vector<float> shifts(shape_.batch * channels);
  std::vector scales(branches_.size(), shifts);
  Mix mix{inputs(), {}, shifts.data(), relu, output};
  for (size_t b = 0; b < branches_.size(); ++b) {
    const Branch& branch = branches_[b];
    ChannelSums sums = channel_sums(shape_, only(branch.input), only(branch.input));
    std::vector<double>& means = means_.emplace_back(std::move(sums.plain));
    std::vector<double>& variances = variances_.emplace_back(std::move(sums.products[0]));
    for (size_t i = 0; i < shifts.size(); ++i) {
      means[i] /= count;
      variances[i] = std::max(variances[i] / count - means[i] * means[i], 0.0);
      scales[b][i] = static_cast<float>(branch.gain[i % channels] / std::sqrt(variances[i] + epsilon_));
      shifts[i] += static_cast<float>(branch.shift[i % channels] - means[i] * scales[b][i]);
    }
    mix.scales[b] = scales[b].data();
  }
  mix_channels(shape_, {mix});
}

void BatchNormSum::backward(const float* gradient, const float* activated, std::span<const Gradients> results) const {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width);
  const auto [sums, products] = channel_sums(shape_, only(gradient, activated), inputs());
  // An input's gradient is of_gradient x gradient + of_input x input + constant.
  std::vector<std::array<std::vector<float>, 3>> factors(branches_.size());
  std::vector<Mix> mixes;
  for (size_t b = 0; b < branches_.size(); ++b) {
    const Gradients& result = results[b];
    auto& [of_gradient, of_input, constant] = factors[b];
    for (float* values : {result.gain, result.shift, result.mean, result.variance}) std::fill_n(values, channels, 0.0F);
    for (size_t i = 0; i < sums.size(); ++i) {
      const size_t c = i % channels;
      const double mean = means_[b][i];
      const double inverse = 1 / std::sqrt(variances_[b][i] + epsilon_);
      const double scale = branches_[b].gain[c] * inverse;
      const double with_normalised = (products[b][i] - mean * sums[i]) * inverse;
      const double through_variance = scale * with_normalised * inverse / count;
      result.gain[c] += static_cast<float>(with_normalised);
      result.shift[c] += static_cast<float>(sums[i]);
      result.mean[c] += static_cast<float>(mean);
      result.variance[c] += static_cast<float>(variances_[b][i] * count / std::max(count - 1, 1.0));
      of_gradient.push_back(static_cast<float>(scale));
      of_input.push_back(static_cast<float>(-through_variance));
      constant.push_back(static_cast<float>(through_variance * mean - scale * sums[i] / count));
    }
    const Operands operands{{gradient, branches_[b].input}, 2, activated};
    mixes.push_back({operands, {of_gradient.data(), of_input.data()}, constant.data(), false, result.input});
  }
  mix_channels(shape_, mixes);
}

}  // namespace lanner::kernels
