#include "lanner/kernels/conv.h"

#include <algorithm>
#include <vector>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {
namespace {

float scale_of(const Convolution& conv, int64_t out) { return conv.scale != nullptr ? conv.scale[out] : 1; }

}  // namespace

bool suits_depthwise(const Convolution& conv) {
  return (conv.kernel == 3 || conv.kernel == 5) && conv.stride <= 2 && conv.out_channels % channel_multiple == 0;
}

const ConvAlgorithm& choose_algorithm(const Convolution& conv) {
  if (conv.is_depthwise) return depthwise_algorithm;
  const ImageShape& input = conv.input;
  const auto suits = [](int64_t channels) { return channels >= 32 && channels % channel_multiple == 0; };
  if (conv.kernel != 3 || conv.stride != 1 || !suits(input.channels) || !suits(conv.out_channels)) {
    return direct_algorithm;
  }
  // Multiplications per pair of channels. Transforming the weights costs about as much as a dozen tiles.
  const int64_t tiles = input.batch * divide_up(input.height, 4) * divide_up(input.width, 4);
  return 36 * (tiles + 12) < 9 * input.pixels() ? winograd_algorithm : direct_algorithm;
}

WeightMatrix forward_weights(const Convolution& conv) {
  const auto pack_panel = [conv](int64_t column, float* into) {
    const int64_t panel = conv.simd->panel;
    const int64_t depth = conv.depth();
    const int64_t width = std::min(panel, conv.out_channels - column);
    if (width < panel) std::fill_n(into, depth * panel, 0.0F);
    conv.simd->transpose(conv.weight + column * depth, depth, width, depth, into, panel);
    if (conv.scale == nullptr) return;
    for (float* row = into; row != into + depth * panel; row += panel) {
      for (int64_t j = 0; j < width; ++j) row[j] *= conv.scale[column + j];
    }
  };
  return {conv.depth(), conv.out_channels, pack_panel, conv.packed};
}

WeightMatrix backward_weights(const Convolution& conv, std::span<const int64_t> taps) {
  const auto pack_panel = [conv, taps = std::vector(taps.begin(), taps.end())](int64_t column, float* into) {
    constexpr int64_t lookahead = 16;  // rows are too far apart for the hardware's prefetcher
    const int64_t panel = conv.simd->panel;
    const int64_t depth = conv.depth();
    const int64_t width = std::min(panel, conv.input.channels - column);
    for (const int64_t tap : taps) {
      const float* weights = conv.weight + tap * conv.input.channels + column;
      for (int64_t out = 0; out < conv.out_channels; ++out, into += panel, weights += depth) {
        if (out + lookahead < conv.out_channels) __builtin_prefetch(weights + lookahead * depth);
        const float scale = scale_of(conv, out);
        for (int64_t j = 0; j < width; ++j) into[j] = weights[j] * scale;
        std::fill(into + width, into + panel, 0.0F);
      }
    }
  };
  return {static_cast<int64_t>(taps.size()) * conv.out_channels, conv.input.channels, pack_panel};
}

void pack_panels(const WeightMatrix& weights, int64_t panel, float* into) {
  run_tasks(divide_up(weights.columns, panel), 0,
            [&](int64_t index, float*) { weights.pack_panel(index * panel, into + index * panel * weights.depth); });
}

Phase phase_of(const Convolution& conv, int64_t phase, int64_t side) {
  Phase result{.pixels = divide_up(side - phase, conv.stride)};
  for (int64_t tap = conv.kernel - 1; tap >= 0; --tap) {
    const int64_t distance = phase + conv.kernel / 2 - tap;
    if (distance % conv.stride != 0) continue;
    if (result.taps.empty()) result.first_output = distance / conv.stride;
    result.taps.push_back(tap);
  }
  return result;
}

}  // namespace lanner::kernels
