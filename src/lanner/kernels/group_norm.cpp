#include "lanner/kernels/group_norm.h"

#include <algorithm>
#include <cmath>

#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// Few enough that their sums are accurate in floats.
constexpr int64_t piece_pixels = 128;

int64_t pieces_per_image(const ImageShape& shape) { return divide_up(shape.height * shape.width, piece_pixels); }

/// Calls visit(piece, the offset of its image's channels, the offset of a pixel) for every pixel.
template <typename Visit>
void for_each_pixel(const ImageShape& shape, Visit visit) {
  const int64_t pixels = shape.height * shape.width;
  const int64_t pieces = pieces_per_image(shape);
  run_tasks(shape.batch * pieces, 0, [&](int64_t piece, float*) {
    const int64_t image = piece / pieces;
    const int64_t first = piece % pieces * piece_pixels;
    for (int64_t pixel = first; pixel < std::min(pixels, first + piece_pixels); ++pixel) {
      visit(piece, image * shape.channels, (image * pixels + pixel) * shape.channels);
    }
  });
}

/// Over each image's pixels, the sums of a and of a x b. Both are [images, channels].
std::pair<std::vector<double>, std::vector<double>> channel_sums(const ImageShape& shape, const float* a,
                                                                 const float* b) {
  const int64_t channels = shape.channels;
  const int64_t pieces = pieces_per_image(shape);
  const Scratch partial = scratch(shape.batch * pieces * 2 * channels);
  std::fill_n(partial.get(), shape.batch * pieces * 2 * channels, 0.0F);
  for_each_pixel(shape, [&](int64_t piece, int64_t, int64_t at) {
    float* sums = partial.get() + piece * 2 * channels;
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      sums[c] += a[at + c];
      sums[channels + c] += a[at + c] * b[at + c];
    }
  });
  std::vector<double> plain(shape.batch * channels);
  std::vector<double> products(plain.size());
  for (int64_t piece = 0; piece < shape.batch * pieces; ++piece) {
    const float* sums = partial.get() + piece * 2 * channels;
    const int64_t row = piece / pieces * channels;
    for (int64_t c = 0; c < channels; ++c) {
      plain[row + c] += sums[c];
      products[row + c] += sums[channels + c];
    }
  }
  return {plain, products};
}

}  // namespace

GroupNorm::GroupNorm(const ImageShape& shape, int64_t groups, double epsilon, const float* gain)
    : shape_(shape), group_width_(shape.channels / groups), epsilon_(epsilon), gain_(gain) {}

void GroupNorm::forward(const float* input, const Epilogue& epilogue, float* output) {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width * group_width_);
  const auto [sums, squares] = channel_sums(shape_, input, input);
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
  const float floor = epilogue.relu ? 0 : -INFINITY;
  const std::vector<float> no_residual(channels);
  for_each_pixel(shape_, [&](int64_t, int64_t row, int64_t at) {
    const float* residual = epilogue.residual != nullptr ? epilogue.residual + at : no_residual.data();
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      const float value = input[at + c] * scales[row + c] + shifts[row + c] + residual[c];
      output[at + c] = value < floor ? floor : value;
    }
  });
}

void GroupNorm::backward(const float* input, const float* gradient, float* input_gradient, float* gain_gradient,
                         float* shift_gradient) const {
  const int64_t channels = shape_.channels;
  const auto count = static_cast<double>(shape_.height * shape_.width * group_width_);
  const auto [sums, products] = channel_sums(shape_, gradient, input);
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
      const double with_normalised = (products[i] - mean * sums[i]) * inverse;
      gain_gradient[i % channels] += static_cast<float>(with_normalised);
      shift_gradient[i % channels] += static_cast<float>(sums[i]);
      through_mean += gain_[i % channels] * sums[i] * inverse / count;
      through_variance += gain_[i % channels] * with_normalised * inverse * inverse / count;
      of_gradient[i] = static_cast<float>(gain_[i % channels] * inverse);
    }
    std::fill_n(&of_input[first], group_width_, static_cast<float>(-through_variance));
    std::fill_n(&constant[first], group_width_, static_cast<float>(through_variance * mean - through_mean));
  }
  for_each_pixel(shape_, [&](int64_t, int64_t row, int64_t at) {
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      input_gradient[at + c] =
          of_gradient[row + c] * gradient[at + c] + of_input[row + c] * input[at + c] + constant[row + c];
    }
  });
}

}  // namespace lanner::kernels
