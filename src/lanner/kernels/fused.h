#pragma once

#include <vector>

#include "lanner/kernels/conv.h"

// Convolutions that do the work of the BatchNorms on both sides of them. Each takes a band of rows at a time: it
// applies the earlier norm and its ReLU as it reads the band, and adds up what the next norm needs while its results
// are still in the cache. So no normalised image is ever stored. Results do not depend on the number of threads.
namespace lanner::kernels {

/// For each channel: the sum of an image, and then that of its products with another. [2, channels]
using NormSums = std::vector<double>;

/// The convolution has no scale.
struct FusedAlgorithm {
  /// The sums, if they are wanted, are of the output and its squares.
  void (*forward)(const Convolution&, const LazyImage& input, const Epilogue&, float* output, NormSums* sums);
  /// Adds to `weight_gradient`. `input_gradient` may be null, and is from before the input's ReLU. Where the input has
  /// a scale, it gives the sums of that gradient, and of its products with the input's stored values.
  NormSums (*backward)(const Convolution&, const LazyImage& input, const LazyImage& output_gradient,
                       float* weight_gradient, float* input_gradient);
};

/// They take channels that are multiples of this, except for an input that has no scale and needs no gradient.
constexpr int64_t fused_channel_multiple = 32;

/// 1x1, at stride 1.
extern const FusedAlgorithm fused_pointwise;
/// Any dense convolution. It suits few channels, since a task holds all of the weights' gradient.
extern const FusedAlgorithm fused_banded;
/// 3x3 or 5x5, at stride 1 or 2. It also takes multiples of channel_multiple, and a scale.
extern const FusedAlgorithm fused_depthwise;

/// A rectangle of some channels of one image, which may overhang it.
struct Window {
  int64_t image = 0;
  int64_t top = 0;
  int64_t left = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t first_channel = 0;
  int64_t channels = 0;
  int64_t pixel_stride = channels;  ///< where it is staged
  int64_t spacing = 1;              ///< the image's pixels count as so far apart, with zeros between them
};

/// Writes [rows, columns, pixel_stride], with zeros outside the image.
void stage_window(const SimdKernels& simd, const LazyImage& image, const ImageShape& shape, const Window& window,
                  float* into);

/// Adds up the first `width` of each of `count` rows, in order.
NormSums sum_of_rows(const float* rows, int64_t count, int64_t row_stride, int64_t width);

}  // namespace lanner::kernels
