#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "lanner/kernels/image.h"
#include "lanner/kernels/parallel.h"

namespace lanner::kernels {

/// A square convolution, padded by kernel / 2.
struct Convolution {
  ImageShape input;
  int64_t out_channels = 0;
  int64_t kernel = 1;
  int64_t stride = 1;
  const float* weight = nullptr;  ///< [out, kernel, kernel, in]
  const float* scale = nullptr;   ///< [out]: multiplies the weights; may be null
  const SimdKernels* simd = &best_simd_kernels();
  const float* packed = nullptr;  ///< what the algorithm's `pack` made of the scaled weights; may be null
  bool is_depthwise = false;      ///< each channel is convolved by itself, and `in` is 1

  ImageShape output() const {
    return {input.batch, (input.height - 1) / stride + 1, (input.width - 1) / stride + 1, out_channels};
  }
  /// Weights per output channel.
  int64_t depth() const { return kernel * kernel * (is_depthwise ? 1 : input.channels); }
};

/// One way to compute a convolution. Results do not depend on the number of threads.
struct ConvAlgorithm {
  void (*forward)(const Convolution&, const float* input, const Epilogue&, float* output);
  void (*input_gradient)(const Convolution&, const float* output_gradient, float* input_gradient);
  /// Adds to `weight_gradient`.
  void (*add_weight_gradient)(const Convolution&, const float* input, const float* output_gradient,
                              float* weight_gradient);
  /// For profiles: the three's names, and the share of the direct algorithm's products that each needs.
  std::array<const char*, 3> names;
  double products;
  /// The weights as `forward` reads them, for a layer that is run many times. They suit any size of image.
  int64_t (*packed_floats)(const Convolution&);
  void (*pack)(const Convolution&, float* into);
};

/// Matrix products over gathered windows. Takes any convolution that is not depthwise.
extern const ConvAlgorithm direct_algorithm;
/// 3x3, stride 1, and channel counts that are multiples of channel_multiple.
extern const ConvAlgorithm winograd_algorithm;
/// See suits_depthwise.
extern const ConvAlgorithm depthwise_algorithm;

/// 3x3 or 5x5, at stride 1 or 2, over a multiple of channel_multiple.
bool suits_depthwise(const Convolution& conv);

/// The algorithm with less work to do. The choice follows from the shapes alone.
const ConvAlgorithm& choose_algorithm(const Convolution& conv);

/// A convolution's scaled weights as the right side of a product, [depth, columns], made one panel at a time.
struct WeightMatrix {
  int64_t depth = 0;
  int64_t columns = 0;
  /// Writes the panel that starts at `column`: [depth, panel], zero past the last column.
  std::function<void(int64_t column, float* into)> pack_panel;
  const float* packed = nullptr;  ///< see Convolution
};

/// Rows are (y, x, input channel); columns are output channels.
WeightMatrix forward_weights(const Convolution& conv);

/// Rows are (tap, output channel) over `taps`, each y * kernel + x; columns are input channels.
WeightMatrix backward_weights(const Convolution& conv, std::span<const int64_t> taps);

/// Writes all of its panels.
void pack_panels(const WeightMatrix& weights, int64_t panel, float* into);

/// Along one axis, the input pixels phase, phase + stride, ... all hear from the same taps, and from consecutive
/// output pixels. So each phase is a convolution of stride 1.
struct Phase {
  std::vector<int64_t> taps;  ///< in the order of their output pixels
  int64_t first_output = 0;   ///< the output pixel that the first tap links to input pixel `phase`
  int64_t pixels = 0;
};

Phase phase_of(const Convolution& conv, int64_t phase, int64_t side);

}  // namespace lanner::kernels
