#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

// Attention over panels of tokens. Each query has a lane of its own, so nothing is summed across a vector.

namespace lanner::kernels::LANNER_VECTOR_SET {

using Words = int32_t __attribute__((vector_size(lanes * sizeof(float))));
using UnalignedWords = int32_t __attribute__((vector_size(lanes * sizeof(float)), aligned(4), may_alias));
using Word = int32_t __attribute__((may_alias));

/// Rows of a tile: of keys, or of a head's channels.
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

/// Stores a tile of scores from `key` on, with none for a key outside a query's window, and keeps the greatest.
__attribute__((always_inline)) inline void store_scores(const Vector (&tile)[attention_rows][2], int64_t key,
                                                        const Reach& reach, float* scores, Vector (&greatest)[2]) {
  LANNER_UNROLL
  for (int i = 0; i < 2 * attention_rows; ++i) {
    const Words place = static_cast<int32_t>(key + i / 2) - reach.window_starts[i % 2];
    const Vector score = (place | (reach.window - 1 - place)) < 0 ? Vector{} - 3e38F : tile[i / 2][i % 2];
    greatest[i % 2] = larger(greatest[i % 2], score);
    store(scores + key * panel + i * lanes, score);
  }
}

/// Turns those scores into weights, of which each query's greatest is 1, and adds them up.
inline void weigh_scores(const Reach& reach, const Vector (&greatest)[2], float* scores, Vector (&totals)[2]) {
  constexpr float to_exponent = 1.44269504F / 8;  // log2(e) / sqrt(head_width)
  const Vector tops[2] = {greatest[0], greatest[1]};
  Vector sums[2] = {};
  for (float* row = scores + reach.first * panel; row != scores + reach.end * panel; row += panel) {
    LANNER_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Vector weight = power_of_two((load(row + half * lanes) - tops[half]) * to_exponent);
      sums[half] += weight;
      store(row + half * lanes, weight);
    }
  }
  totals[0] = sums[0];
  totals[1] = sums[1];
}

/// One head's result for one panel of queries. Each pointer is at the head's first channel.
inline void attend(const float* queries, const float* keys, const float* values, const Reach& reach, float* scores,
                   float* output) {
  Vector greatest[2] = {Vector{} - 3e38F, Vector{} - 3e38F};
  for (int64_t key = reach.first; key < reach.end; key += attention_rows) {
    Vector sums[attention_rows][2] = {};
    add_tile<1, panel>(sums, keys + key / panel * token_width * panel + key % panel, queries, head_width);
    store_scores(sums, key, reach, scores, greatest);
  }
  Vector totals[2];
  weigh_scores(reach, greatest, scores, totals);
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

}  // namespace lanner::kernels::LANNER_VECTOR_SET
