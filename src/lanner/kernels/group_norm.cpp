#include "lanner/kernels/group_norm.h"

#include <algorithm>
#include <cmath>

#include "lanner/kernels/channelwise.h"

namespace lanner::kernels {

GroupNorm::GroupNorm(const ImageShape& shape, int64_t groups, double epsilon, const float* gain)
    : shape_(shape), group_width_(shape.channels / groups), epsilon_(epsilon), gain_(gain) {}

void GroupNorm::forward(const float* input, const Epilogue& epilogue, float* output) {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width * group_width_);
  const auto [sums, products] = channel_sums(shape_, only(input), only(input));
  const std::vector<double>& squares = products[0];
  std::vector<float> scales(sums.size());
  std::vector<float> shifts(sums.size());
  for (int64_t first = 0; first < std::ssize(sums); first += group_width_) {
    double mean = 0;
    double mean_square = 0;
    for (int64_t i = first; i < first + group_width_; ++i) {
      mean += sums[i] / count;
      mean_square += squares[i] / count;
    }
    const double inverse = 1 / std::sqrt(std::max(mean_square - mean * mean, 0.0) + epsilon_);
    means_.push_back(mean);
    inverse_deviations_.push_back(inverse);
    for (int64_t i = first; i < first + group_width_; ++i) {
      scales[i] = static_cast<float>(gain_[i % channels] * inverse);
      shifts[i] = static_cast<float>(epilogue.bias[i % channels] - mean * scales[i]);
    }
  }
  const std::vector<float> ones(sums.size(), 1);
  const Operands operands{{input, epilogue.residual}, epilogue.residual != nullptr ? 2 : 1, nullptr};
  mix_channels(shape_, {{operands, {scales.data(), ones.data()}, shifts.data(), epilogue.relu, output}});
}

void GroupNorm::backward(const float* input, const float* gradient, float* input_gradient, float* gain_gradient,
                         float* shift_gradient) const {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width * group_width_);
  const auto [sums, products] = channel_sums(shape_, only(gradient), only(input));
  std::fill_n(gain_gradient, channels, 0.0F);
  std::fill_n(shift_gradient, channels, 0.0F);
  // The input's gradient is of_gradient x gradient + of_input x input + constant.
  std::vector<float> of_gradient(sums.size());
  std::vector<float> of_input(sums.size());
  std::vector<float> constant(sums.size());
  for (int64_t first = 0; first < std::ssize(sums); first += group_width_) {
    const double mean = means_[first / group_width_];
    const double inverse = inverse_deviations_[first / group_width_];
    double through_mean = 0;
    double through_variance = 0;
    for (int64_t i = first; i < first + group_width_; ++i) {
      const double with_normalised = (products[0][i] - mean * sums[i]) * inverse;
      gain_gradient[i % channels] += static_cast<float>(with_normalised);
      shift_gradient[i % channels] += static_cast<float>(sums[i]);
      through_mean += gain_[i % channels] * sums[i] * inverse / count;
      through_variance += gain_[i % channels] * with_normalised * inverse * inverse / count;
      of_gradient[i] = static_cast<float>(gain_[i % channels] * inverse);
    }
    std::fill_n(&of_input[first], group_width_, static_cast<float>(-through_variance));
    std::fill_n(&constant[first], group_width_, static_cast<float>(through_variance * mean - through_mean));
  }
  mix_channels(shape_, {{{{gradient, input}, 2, nullptr},
                         {of_gradient.data(), of_input.data()},
                         constant.data(),
                         false,
                         input_gradient}});
}

}  // namespace lanner::kernels
