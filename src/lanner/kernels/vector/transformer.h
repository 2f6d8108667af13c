#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

// A transformer block over panels of tokens. Each token has a lane of its own, so nothing is summed across a vector.

namespace lanner::kernels::LANNER_VECTOR_SET {

using Words = int32_t __attribute__((vector_size(lanes * sizeof(float))));
using UnalignedWords = int32_t __attribute__((vector_size(lanes * sizeof(float)), aligned(4), may_alias));
using Word = int32_t __attribute__((may_alias));

/// Rows of a tile: of a layer's outputs, and of keys or a head's channels.
constexpr int layer_rows = lanes == 16 ? 12 : 6;
constexpr int attention_rows = lanes == 16 ? 8 : 4;

inline Vector larger(Vector a, Vector b) { return a < b ? b : a; }

/// 2^x for x <= 0, to within 3e-7 of it.
inline Vector power_of_two(Vector x) {
  constexpr float rounder = 12582912;  // 1.5 x 2^23: a sum with it has its whole part in its last bits
  x = larger(x, Vector{} - 126);
  const Vector shifted = x + rounder;
  const Vector rest = (x - (shifted - rounder)) * 0.69314718F;
  Vector series = rest * (1.0F / 720) + 1.0F / 120;
  series = (((series * rest + 1.0F / 24) * rest + 1.0F / 6) * rest + 0.5F) * rest;
  return ((series + 1) * rest + 1) * reinterpret_cast<Vector>((reinterpret_cast<Words>(shifted) + 127) << 23);
}

/// With the error function of Abramowitz and Stegun's formula 7.1.26.
inline Vector gelu(Vector x) {
  const Vector size = larger(x, -x);
  const Vector t = 1 / (1 + 0.3275911F * 0.70710678F * size);
  const Vector series =
      ((((1.061405429F * t - 1.453152027F) * t + 1.421413741F) * t - 0.284496736F) * t + 0.254829592F) * t;
  return relu(x) - 0.5F * size * series * power_of_two(x * x * -0.72134752F);
}

inline void softmax(float* scores, int64_t rows, float scale) {
  const float* end = scores + rows * panel;
  Vector greatest[2] = {load(scores), load(scores + lanes)};
  Vector totals[2] = {};
  for (const float* row = scores; row != end; row += panel) {
    LANNER_UNROLL for (int half = 0; half < 2; ++half) greatest[half] =
        larger(greatest[half], load(row + half * lanes));
  }
  for (float* row = scores; row != end; row += panel) {
    LANNER_UNROLL for (int half = 0; half < 2; ++half) {
      const Vector weight = power_of_two((load(row + half * lanes) - greatest[half]) * (scale * 1.44269504F));
      totals[half] += weight;
      store(row + half * lanes, weight);
    }
  }
  const Vector shares[2] = {1 / totals[0], 1 / totals[1]};
  for (float* row = scores; row != end; row += panel) {
    LANNER_UNROLL for (int half = 0; half < 2; ++half)
        store(row + half * lanes, load(row + half * lanes) * shares[half]);
  }
}

inline void softmax_backward(const float* shares, float* gradient, int64_t rows, float scale) {
  Vector means[2] = {};
  for (int64_t row = 0; row < rows * panel; row += panel) {
    LANNER_UNROLL for (int half = 0; half < 2; ++half) {
      means[half] += load(shares + row + half * lanes) * load(gradient + row + half * lanes);
    }
  }
  for (int64_t row = 0; row < rows * panel; row += panel) {
    LANNER_UNROLL for (int half = 0; half < 2; ++half) {
      float* at = gradient + row + half * lanes;
      store(at, (load(at) - means[half]) * load(shares + row + half * lanes) * scale);
    }
  }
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

/// sums += a x b, for a: [Rows, depth] with these strides, and b: [depth, panel].
template <int64_t RowStride, int64_t DepthStride, int Rows>
__attribute__((always_inline)) inline void add_tile(Vector (&sums)[Rows][2], const float* a, const float* b,
                                                    int64_t depth, const float* upcoming = nullptr) {
  _Pragma("GCC unroll 2") for (int64_t k = 0; k < depth; ++k, a += DepthStride, b += panel) {
    const Vector left = load(b);
    const Vector right = load(b + lanes);
    if (upcoming != nullptr) __builtin_prefetch(upcoming + k * Rows, 0, 2);
    LANNER_UNROLL
    for (int i = 0; i < Rows; ++i) {
      sums[i][0] += a[i * RowStride] * left;
      sums[i][1] += a[i * RowStride] * right;
    }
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

/// The keys that a panel of queries attends to.
struct Reach {
  int64_t first;  ///< a multiple of attention_rows
  int64_t end;
  Words window_starts[2];  ///< of each query's own
  int32_t window;
};

inline Reach reach_of(int64_t first_query, int64_t window, int64_t count) {
  const auto start = [&](int64_t lane) { return smaller(first_query + lane, count - 1) / window * window; };
  Reach reach{start(0) / attention_rows * attention_rows, start(panel - 1) + window, {}, static_cast<int32_t>(window)};
  for (int lane = 0; lane < panel; ++lane)
    reach.window_starts[lane / lanes][lane % lanes] = static_cast<int32_t>(start(lane));
  return reach;
}

/// One head's result for one panel of queries. Each pointer is at the head's first channel.
inline void attend(const float* queries, const float* keys, const float* values, const Reach& reach, float* scores,
                   float* output) {
  constexpr float to_exponent = 1.44269504F / 8;  // log2(e) / sqrt(head_width)
  Vector greatest[2] = {Vector{} - 3e38F, Vector{} - 3e38F};
  for (int64_t key = reach.first; key < reach.end; key += attention_rows) {
    Vector sums[attention_rows][2] = {};
    add_tile<1, panel>(sums, keys + key / panel * token_width * panel + key % panel, queries, head_width);
    LANNER_UNROLL
    for (int i = 0; i < 2 * attention_rows; ++i) {
      const Words place = static_cast<int32_t>(key + i / 2) - reach.window_starts[i % 2];
      const Vector score = (place | (reach.window - 1 - place)) < 0 ? Vector{} - 3e38F : sums[i / 2][i % 2];
      greatest[i % 2] = larger(greatest[i % 2], score);
      store(scores + key * panel + i * lanes, score);
    }
  }
  Vector totals[2] = {};
  for (float* row = scores + reach.first * panel; row != scores + reach.end * panel; row += panel) {
    LANNER_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Vector weight = power_of_two((load(row + half * lanes) - greatest[half]) * to_exponent);
      totals[half] += weight;
      store(row + half * lanes, weight);
    }
  }
  for (int64_t channel = 0; channel < head_width; channel += attention_rows) {
    Vector sums[attention_rows][2] = {};
    for (int64_t key = reach.first; key < reach.end; key += panel - key % panel) {
      add_tile<panel, 1>(sums, values + (key / panel * token_width + channel) * panel + key % panel,
                         scores + key * panel, smaller(panel - key % panel, reach.end - key));
    }
    LANNER_UNROLL
    for (int i = 0; i < 2 * attention_rows; ++i)
      store(output + channel * panel + i * lanes, sums[i / 2][i % 2] / totals[i % 2]);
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
}

inline void end_block(const BlockLayers& block, const TokenPanels& image, int64_t first, int64_t panels,
                      float* scratch) {
  constexpr int64_t stride = token_width * panel;
  const int64_t window = block.windows > 1 ? image.count / block.windows : image.count;
  float* tokens = image.tokens + first * stride;
  float* hidden = scratch + panels * stride;
  float* spare = hidden + panels * hidden_width * panel;
  for (int64_t head = 0; head < stride; head += head_width * panel) {
    for (int64_t index = 0; index < panels; ++index) {
      attend(image.queries + (first + index) * stride + head, image.keys + head, image.values + head,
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
