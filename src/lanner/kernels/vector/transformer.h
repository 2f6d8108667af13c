#pragma once

#include "lanner/kernels/vector/attention.h"
#include "lanner/kernels/vector/rounded_attention.h"

// A transformer block over panels of tokens. Each token has a lane of its own, so nothing is summed across a vector.

namespace lanner::kernels::LANNER_VECTOR_SET {

/// Rows of a tile of a layer's outputs.
constexpr int layer_rows = lanes == 16 ? 12 : 6;

/// With the error function of Abramowitz and Stegun's formula 7.1.26.
inline Vector gelu(Vector x) {
  const Vector size = larger(x, -x);
  const Vector t = 1 / (1 + 0.3275911F * 0.70710678F * size);
  const Vector series =
      ((((1.061405429F * t - 1.453152027F) * t + 1.421413741F) * t - 0.284496736F) * t + 0.254829592F) * t;
  return relu(x) - 0.5F * size * series * power_of_two(x * x * -0.72134752F);
}

inline void normalise(const DenseLayer& norm, const float* from, int64_t panels, float* to) {
  for (int64_t half = 0; half < 2 * panels; ++half) {
    const int64_t start = half / 2 * token_width * panel + half % 2 * lanes;
    Vector mean{};
    Vector squares{};
    for (int64_t c = 0; c < token_width; ++c) mean += load(from + start + c * panel);
    mean /= token_width;
    for (int64_t c = 0; c < token_width; ++c) {
      const Vector centred = load(from + start + c * panel) - mean;
      squares += centred * centred;
    }
    Vector scale = squares / token_width + layer_norm_epsilon;
    for (int lane = 0; lane < lanes; ++lane) scale[lane] = 1 / __builtin_sqrtf(scale[lane]);
    for (int64_t c = 0; c < token_width; ++c)
      store(to + start + c * panel, (load(from + start + c * panel) - mean) * scale * norm.weight[c] + norm.bias[c]);
  }
}

/// Each token's channels as bytes, from its least to its greatest, with four channels to a word. A panel has its
/// tokens' least values, then their steps, then the words.
template <int64_t Depth>
void quantise(const float* from, int64_t panels, float* to) {
  for (int64_t half = 0; half < 2 * panels; ++half) {
    const float* values = from + half / 2 * Depth * panel + half % 2 * lanes;
    float* into = to + half / 2 * (Depth / 4 + 2) * panel + half % 2 * lanes;
    Vector least = load(values);
    Vector greatest = least;
    for (int64_t c = 1; c < Depth; ++c) {
      const Vector value = load(values + c * panel);
      least = value < least ? value : least;
      greatest = larger(greatest, value);
    }
    const Vector step = (greatest - least) / 255 + 1e-20F;
    const Vector scale = 1 / step;
    store(into, least);
    store(into + panel, step);
    for (int64_t c = 0; c < Depth; c += 4) {
      Words word{};
      LANNER_UNROLL
      for (int i = 0; i < 4; ++i)
        word |= __builtin_convertvector((load(values + (c + i) * panel) - least) * scale + 0.5F, Words) << (8 * i);
      *reinterpret_cast<UnalignedWords*>(into + (c / 4 + 2) * panel) = word;
    }
  }
}

/// Adds the four products of each word's unsigned bytes with the weights' signed ones.
inline Words with_byte_products(Words sums, Words tokens, Words weights) {
#if LANNER_VECTOR_LANES == 16
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(tokens), "v"(weights));
#elif LANNER_VECTOR_LANES == 8
  // The ones come from memory, since a tile leaves a single register free.
  static constexpr Words ones = Words{} + 0x10001;
  Words products;
  asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
      : "+x"(sums), "=&x"(products)
      : "x"(tokens), "x"(weights), "m"(ones));
#else
  for (int i = 0; i < 4; ++i) sums += (tokens >> (8 * i) & 255) * (weights << (24 - 8 * i) >> 24);
#endif
  return sums;
}

/// A tile of a layer's outputs from `row` on, for one quantised panel.
template <int64_t Depth>
__attribute__((always_inline)) inline void byte_tile(Vector (&results)[layer_rows][2], const DenseLayer& layer,
                                                     int64_t row, const float* input) {
  const auto* weights = reinterpret_cast<const Word*>(layer.bytes + row * Depth);
  const auto* words = reinterpret_cast<const UnalignedWords*>(input + 2 * panel);
  Words sums[layer_rows][2] = {};
  for (int64_t k = 0; k < Depth / 4; ++k) {
    const Words left = words[2 * k];
    const Words right = words[2 * k + 1];
    __builtin_prefetch(weights + (Depth / 4 + k) * layer_rows, 0, 2);
    LANNER_UNROLL
    for (int i = 0; i < layer_rows; ++i) {
      const Words weight = Words{} + weights[i * Depth / 4 + k];
      sums[i][0] = with_byte_products(sums[i][0], left, weight);
      sums[i][1] = with_byte_products(sums[i][1], right, weight);
    }
  }
  LANNER_UNROLL for (int i = 0; i < 2 * layer_rows; ++i) {
    const Vector whole = __builtin_convertvector(sums[i / 2][i % 2], Vector) * layer.steps[row + i / 2];
    results[i / 2][i % 2] =
        whole * load(input + panel + i % 2 * lanes) + load(input + i % 2 * lanes) * layer.row_sums[row + i / 2];
  }
}

/// output = the layer on `input`, both in panels. With `scale`, it adds that times the result instead.
template <int64_t Depth, int64_t Outs>
void apply_layer(const DenseLayer& layer, const float* input, int64_t panels, float* output, float* scratch,
                 const float* scale = nullptr) {
  if (layer.bytes != nullptr) quantise<Depth>(input, panels, scratch);
  for (int64_t row = 0; row < Outs; row += layer_rows) {
    for (int64_t index = 0; index < panels; ++index) {
      Vector sums[layer_rows][2] = {};
      if (layer.bytes != nullptr) {
        byte_tile<Depth>(sums, layer, row, scratch + index * (Depth / 4 + 2) * panel);
      } else {
        const float* weights = layer.weight + row * Depth;
        add_tile<Depth, 1>(sums, weights, input + index * Depth * panel, Depth, weights + layer_rows * Depth);
      }
      float* to = output + (index * Outs + row) * panel;
      LANNER_UNROLL for (int i = 0; i < 2 * layer_rows; ++i) {
        const Vector result = sums[i / 2][i % 2] + layer.bias[row + i / 2];
        store(to + i * lanes, scale != nullptr ? load(to + i * lanes) + result * scale[row + i / 2] : result);
      }
    }
  }
}

inline void begin_block(const BlockLayers& block, const TokenPanels& image, int64_t first, int64_t panels,
                        float* scratch) {
  const int64_t start = first * token_width * panel;
  float* spare = scratch + panels * token_width * panel;
  normalise(block.first_norm, image.tokens + start, panels, scratch);
  apply_layer<token_width, token_width>(block.query, scratch, panels, image.queries + start, spare);
  apply_layer<token_width, token_width>(block.key, scratch, panels, image.keys + start, spare);
  apply_layer<token_width, token_width>(block.value, scratch, panels, image.values + start, spare);
  if (block.query.bytes == nullptr) return;
  for (int64_t head = start; head < start + panels * token_width * panel; head += head_width * panel) {
    round_by_token(image.queries + head);
    round_by_token(image.keys + head);
    round_together(image.values + head);
  }
}

inline void end_block(const BlockLayers& block, const TokenPanels& image, int64_t first, int64_t panels,
                      float* scratch) {
  constexpr int64_t stride = token_width * panel;
  const int64_t window = block.windows > 1 ? image.count / block.windows : image.count;
  float* tokens = image.tokens + first * stride;
  float* hidden = scratch + panels * stride;
  float* spare = hidden + panels * hidden_width * panel;
  const auto attend_as_stored = block.query.bytes != nullptr ? attend_rounded : attend;
  for (int64_t head = 0; head < stride; head += head_width * panel) {
    for (int64_t index = 0; index < panels; ++index) {
      attend_as_stored(image.queries + (first + index) * stride + head, image.keys + head, image.values + head,
                       reach_of((first + index) * panel, window, image.count), hidden, scratch + index * stride + head);
    }
  }
  apply_layer<token_width, token_width>(block.output, scratch, panels, tokens, spare, block.attention_scale);
  normalise(block.second_norm, tokens, panels, scratch);
  apply_layer<token_width, hidden_width>(block.expand, scratch, panels, hidden, spare);
  for (float* at = hidden; at != spare; at += lanes) store(at, gelu(load(at)));
  apply_layer<hidden_width, token_width>(block.contract, hidden, panels, tokens, spare, block.mlp_scale);
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
