#include "lanner/kernels/norms.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// Few enough that their sums are accurate in floats.
constexpr int64_t piece_pixels = 256;

int64_t pieces_per_image(const ImageShape& shape) { return divide_up(shape.height * shape.width, piece_pixels); }

/// Calls visit(piece, the offset of its first value, its number of values) for every piece of every image.
template <typename Visit>
void for_each_piece(const ImageShape& shape, Visit visit) {
  const int64_t pixels = shape.height * shape.width;
  const int64_t pieces = pieces_per_image(shape);
  const int64_t count = shape.batch * pieces;
  run_ranges(count, divide_up(count, 4 * thread_count()), [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t first = piece % pieces * piece_pixels;
      visit(piece, (piece / pieces * pixels + first) * shape.channels,
            std::min(piece_pixels, pixels - first) * shape.channels);
    }
  });
}

}  // namespace

ChannelSums channel_sums(const ImageShape& shape, const Operands& a, const Operands& others, const SimdKernels& simd) {
  const int64_t channels = shape.channels;
  const int64_t pieces = pieces_per_image(shape);
  const int64_t floats = (1 + others.count) * channels;
  const Scratch partial = scratch(shape.batch * pieces * floats);
  for_each_piece(shape, [&](int64_t piece, int64_t first, int64_t count) {
    std::fill_n(partial.get() + piece * floats, floats, 0.0F);
    simd.add_products(a, others, first, count, channels, partial.get() + piece * floats);
  });
  const std::vector<double> zeros(shape.batch * channels);
  ChannelSums sums{zeros, std::vector(others.count, zeros)};
  for (int64_t piece = 0; piece < shape.batch * pieces; ++piece) {
    for (int kind = 0; kind <= others.count; ++kind) {
      const float* from = partial.get() + piece * floats + kind * channels;
      double* to = (kind == 0 ? sums.plain : sums.products[kind - 1]).data() + piece / pieces * channels;
      for (int64_t c = 0; c < channels; ++c) to[c] += from[c];
    }
  }
  return sums;
}

void mix_channels(const ImageShape& shape, const std::vector<Mix>& mixes, const SimdKernels& simd) {
  const int64_t pieces = pieces_per_image(shape);
  for_each_piece(shape, [&](int64_t piece, int64_t first, int64_t count) {
    const int64_t row = piece / pieces * shape.channels;
    for (Mix mix : mixes) {
      for (int i = 0; i < mix.operands.count; ++i) mix.scales[i] += row;
      mix.shift += row;
      simd.mix(mix, first, count, shape.channels);
    }
  });
}

float Moments::scale(float gain, double epsilon) const {
  return static_cast<float>(gain / std::sqrt(variance + epsilon));
}

NormGradient Moments::gradient(float gain, double epsilon, double sum, double products) const {
  const double inverse = 1 / std::sqrt(variance + epsilon);
  const double factor = gain * inverse;
  const double with_normalised = (products - mean * sum) * inverse;
  const double through_variance = factor * with_normalised * inverse / count;
  return {static_cast<float>(factor), static_cast<float>(-through_variance),
          static_cast<float>(through_variance * mean - factor * sum / count), static_cast<float>(with_normalised)};
}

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
    const auto [sums, squares] = channel_sums(shape_, only(branch.input), only(branch.input));
    std::vector<Moments>& all = moments_.emplace_back();
    for (size_t i = 0; i < shifts.size(); ++i) {
      const Moments& moments = all.emplace_back(sums[i], squares[0][i], count);
      scales[b][i] = moments.scale(branch.gain[i % channels], epsilon_);
      shifts[i] += static_cast<float>(branch.shift[i % channels] - moments.mean * scales[b][i]);
    }
    mix.scales[b] = scales[b].data();
  }
  mix_channels(shape_, {mix});
}

void BatchNormSum::backward(const float* gradient, const float* activated, std::span<const Gradients> results) const {
  const int64_t channels = shape_.channels;
  const auto [sums, products] = channel_sums(shape_, only(gradient, activated), inputs());
  std::vector<std::array<std::vector<float>, 3>> factors(branches_.size());
  std::vector<Mix> mixes;
  for (size_t b = 0; b < branches_.size(); ++b) {
    const Gradients& result = results[b];
    auto& [of_gradient, of_input, constant] = factors[b];
    for (float* values : {result.gain, result.shift, result.mean, result.variance}) std::fill_n(values, channels, 0.0F);
    for (size_t i = 0; i < sums.size(); ++i) {
      const size_t c = i % channels;
      const Moments& moments = moments_[b][i];
      const NormGradient own = moments.gradient(branches_[b].gain[c], epsilon_, sums[i], products[b][i]);
      result.gain[c] += own.gain;
      result.shift[c] += static_cast<float>(sums[i]);
      result.mean[c] += static_cast<float>(moments.mean);
      result.variance[c] += static_cast<float>(moments.unbiased_variance());
      of_gradient.push_back(own.of_gradient);
      of_input.push_back(own.of_input);
      constant.push_back(own.constant);
    }
    const Operands operands{{gradient, branches_[b].input}, 2, activated};
    mixes.push_back({operands, {of_gradient.data(), of_input.data()}, constant.data(), false, result.input});
  }
  mix_channels(shape_, mixes);
}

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
