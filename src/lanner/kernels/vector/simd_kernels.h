#pragma once

#include <cstdint>

// The innermost loops, compiled once for each instruction set. Everything else in kernels/ is ordinary code that
// calls them through this table. The structs are aggregates with no code, so nothing built for one instruction set
// can be linked into another.

namespace lanner::kernels {

/// What happens to a sum before it is stored. Null pointers are skipped.
struct Epilogue {
  const float* bias;      ///< one per column
  const float* residual;  ///< laid out like the output
  bool relu;
};

/// Rows of channels, cut into panels of SimdKernels::panel channels: channel c of a row is at
/// data[c / panel * panel_stride + c % panel]. A panel stride equal to the panel width gives an ordinary row.
/// Winograd's 36 positions are `position_stride` apart.
struct Panels {
  float* data;
  int64_t panel_stride;
  int64_t position_stride;
};

/// Values that are to be read next, and that can be fetched from memory meanwhile.
struct Upcoming {
  const float* values;
  int64_t count;
};

/// c = epilogue(a x b), or c += a x b.
struct Product {
  const float* a;  ///< [rows, depth]
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;  ///< [columns / panel, depth, panel]; the last panel is padded
  int64_t b_panel_stride;
  float* c;  ///< [rows, columns]
  int64_t c_row_stride;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulate;
  Epilogue epilogue;
  /// If there are any, a row of `a` lies in so many pieces, each `depth` long, and `b` is as deep as all of them.
  const int64_t* a_offsets;
  int64_t pieces;
  Upcoming upcoming[2];
};

/// A square of pixels that may overhang its image. Pixel (y, x) of the square starts at
/// offset + y * row_stride + x * pixel_stride, and exists for top <= y < bottom and left <= x < right.
struct Tile {
  int64_t offset;
  int64_t row_stride;
  int64_t pixel_stride;
  int top;
  int bottom;
  int left;
  int right;
};

/// A row of channels and its share in a weighted sum.
struct Tap {
  int64_t offset;
  float weight;
};

/// Up to three dense images, read together. The first counts only where `gate`, if there is one, is above zero.
struct Operands {
  const float* images[3];
  int count;
  const float* gate;
};

/// output = the sum of each operand times its scale, plus the shift. Scales and shift have one value per channel.
struct Mix {
  Operands operands;
  const float* scales[3];
  const float* shift;
  bool relu;
  float* output;
};

/// An image that is worked out as it is read: values x scale + shift, and then either a ReLU or + others x other_scale.
/// The factors have one value per channel. With no scale, it is the values as they are.
struct LazyImage {
  const float* values;
  const float* scale;
  const float* shift;
  bool relu;
  const float* others;
  const float* other_scale;
};

/// Some channels of consecutive pixels of a dense image.
struct Strip {
  int64_t offset;  ///< of the first pixel's channel 0
  int64_t pixels;
  int64_t pixel_stride;  ///< the image's channels
  int64_t first_channel;
  int64_t channels;
};

constexpr int64_t depthwise_block = 32;  ///< channels in a band, at most
constexpr int64_t depthwise_run = 8;     ///< a band is staged as if its rows were a multiple of this long

/// Whole rows of the image that a depthwise convolution writes, and what it reads for them.
struct DepthwiseBand {
  const float* staged;  ///< [rows, columns, depthwise_block], padded
  int64_t staged_row_stride;
  const float* taps;  ///< [kernel x kernel, the image's channels]
  int64_t kernel;
  int64_t stride;
  Strip first_row;
  int64_t rows;
};

/// The transformer that has kernels of its own: ViT-S.
constexpr int64_t token_width = 384;
constexpr int64_t head_width = 64;
constexpr int64_t hidden_width = 4 * token_width;
constexpr float layer_norm_epsilon = 1e-6F;

/// AVX2 adds two products of bytes in 16 bits, which a larger weight could overflow.
constexpr int greatest_byte_weight = 63;

/// A fully connected layer, or a LayerNorm's gain and shift.
struct DenseLayer {
  const float* weight;  ///< [out, in]
  const float* bias;
  /// Where set, the product is made in 8 bits: the weight is `bytes` times its row's step.
  const int8_t* bytes;
  const float* steps;
  const float* row_sums;  ///< of the weight as the bytes give it
};

/// x += attention_scale x output(attention(first_norm x)); x += mlp_scale x contract(gelu(expand(second_norm x)))
struct BlockLayers {
  DenseLayer first_norm, query, key, value, output, second_norm, expand, contract;
  const float* attention_scale;
  const float* mlp_scale;
  int64_t windows;  ///< the tokens are so many runs of one length, and each attends to its own; 0 counts as 1
};

/// One image's tokens, and their projections. Each is [panels, token_width, panel], so that a vector holds one channel
/// of several tokens, and the weights are read as they lie.
struct TokenPanels {
  float* tokens;
  float* queries;
  float* keys;
  float* values;
  int64_t count;  ///< the last panel may have room for more
};

struct SimdKernels {
  const char* name;
  int64_t panel;  ///< two vectors

  void (*multiply)(const Product&);
  /// Copies a row into panels, times `scale` (one per channel, or null), and zeroes the rest of the last panel.
  void (*pack_row)(const float* row, const float* scale, int64_t channels, Panels into);
  /// to[column, row] = from[row, column]
  void (*transpose)(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
                    int64_t to_stride);

  // Winograd F(4x4, 3x3). Channel counts are multiples of 16.
  /// A 6x6 tile of the input -> 36 positions.
  void (*transform_input)(const float* image, const Tile&, int64_t channels, Panels into);
  /// 36 positions -> a 4x4 tile of the output.
  void (*transform_output)(Panels from, int64_t channels, const Epilogue&, float* image, const Tile&);
  /// A 4x4 tile of the output's gradient -> 36 positions.
  void (*transform_output_gradient)(const float* image, const Tile&, int64_t channels, Panels into);
  /// 9 consecutive arrays of `count` taps -> 36 positions.
  void (*transform_weights)(const float* taps, int64_t count, float* into, int64_t position_stride);
  /// 36 positions of `count` values -> 9 taps, times `scale`, added to `taps`.
  void (*add_weight_gradient)(const float* from, int64_t position_stride, int64_t count, float scale, float* taps,
                              int64_t tap_stride);

  /// row = the weighted sum of the taps' rows of `image`.
  void (*gather_taps)(const float* image, const Tap* taps, int64_t count, int64_t channels, float* row);
  /// Adds the weighted `row` to each tap's row of `image`.
  void (*scatter_taps)(const float* row, const Tap* taps, int64_t count, int64_t channels, float* image);
  /// row = the largest value of each channel over the tile. A NaN wins.
  void (*tile_maximum)(const float* image, const Tile&, int64_t channels, float* row);

  // Over `count` values from `first` on, which are whole pixels. Channel counts are multiples of 16.
  void (*mix)(const Mix&, int64_t first, int64_t count, int64_t channels);
  /// sums: [1 + others.count, channels]. Adds each channel's sum of `a`, and of a times each of the others.
  void (*add_products)(const Operands& a, const Operands& others, int64_t first, int64_t count, int64_t channels,
                       float* sums);

  // For the fused convolutions. Channel counts are multiples of 16, and sums are [2, the image's channels].
  /// Writes the strip's pixels, `position_stride` apart.
  void (*stage)(const LazyImage&, const Strip&, Panels into);
  /// Adds each channel's sum of the gradient, and of its products with the image's stored values. If the image has a
  /// ReLU, the gradient first passes back through that, into `gated`.
  void (*add_gated_sums)(const float* gradient, const LazyImage&, const Strip&, float* gated, float* sums);
  /// The input is staged. Sets the sums of the output and of its squares.
  void (*depthwise_forward)(const DepthwiseBand&, const Epilogue&, float* output, float* sums);
  /// The output's gradient is staged, with its pixels `stride` apart. Sets the sums as `add_gated_sums` has them, and
  /// after them a row for each tap's gradient.
  void (*depthwise_backward)(const DepthwiseBand&, const LazyImage& input, float* input_gradient, float* sums);

  // On [rows, panel], with a softmax down each lane.
  /// scores = softmax(scale x scores)
  void (*softmax)(float* scores, int64_t rows, float scale);
  /// Turns the gradient of those shares into that of the scores.
  void (*softmax_backward)(const float* shares, float* gradient, int64_t rows, float scale);

  // A transformer block, on `panels` panels from `first` on. Every panel must have begun it before any ends it.
  // `scratch` has (2 x hidden_width + 2 x token_width + count) x panel floats for each panel.
  void (*begin_block)(const BlockLayers&, const TokenPanels&, int64_t first, int64_t panels, float* scratch);
  void (*end_block)(const BlockLayers&, const TokenPanels&, int64_t first, int64_t panels, float* scratch);
};

/// What every processor of its kind has: SSE2, or NEON on Arm. The others are for x86-64.
extern const SimdKernels baseline_kernels;
extern const SimdKernels avx2_kernels;
extern const SimdKernels avx512_kernels;

}  // namespace lanner::kernels
