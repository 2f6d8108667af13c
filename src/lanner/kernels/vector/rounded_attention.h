#pragma once

#include "lanner/kernels/vector/attention.h"

// The same in 16-bit integers, two of which share a word and one multiplication. A softmax's long tail of small weights
// would vanish in 8 bits. A head of one panel is rounded where it lies: its words come first, and then a row of steps.

namespace lanner::kernels::LANNER_VECTOR_SET {

using Halves = int16_t __attribute__((vector_size(lanes * sizeof(int16_t)), aligned(2), may_alias));

constexpr int64_t steps_of_head = head_width / 2 * panel;
constexpr float greatest_half = 32767;

/// To the nearest whole number, within 2^22.
inline Words rounded(Vector x) {
  constexpr float rounder = 12582912;
  return reinterpret_cast<Words>(x + rounder) - reinterpret_cast<Words>(Vector{} + rounder);
}

inline void store_pairs(float* to, Vector first, Vector second) {
  *reinterpret_cast<UnalignedWords*>(to) = (rounded(first) & 0xFFFF) | rounded(second) << 16;
}

/// Adds the two products of each word's halves.
inline Words with_pair_products(Words sums, Words a, Words b) {
#if LANNER_VECTOR_LANES == 16
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif LANNER_VECTOR_LANES == 8
  Words products;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
#else
  sums += (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
  return sums;
}

/// add_tile, of such words. It also fetches attention_rows x `depth` words from `upcoming`.
template <int64_t RowStride, int64_t DepthStride>
__attribute__((always_inline)) inline void add_pair_tile(Words (&sums)[attention_rows][2], const float* a,
                                                         const float* b, int64_t depth, const float* upcoming) {
  const auto* singles = reinterpret_cast<const Word*>(a);
  const auto* rows = reinterpret_cast<const UnalignedWords*>(b);
  for (int64_t k = 0; k < depth; ++k) {
    const Words left = rows[2 * k];
    const Words right = rows[2 * k + 1];
    __builtin_prefetch(upcoming + k * attention_rows);
    LANNER_UNROLL
    for (int i = 0; i < attention_rows; ++i) {
      const Words single = Words{} + singles[i * RowStride + k * DepthStride];
      sums[i][0] = with_pair_products(sums[i][0], left, single);
      sums[i][1] = with_pair_products(sums[i][1], right, single);
    }
  }
}

/// Of each token, over a head's channels.
inline Vector greatest_size(const float* tokens) {
  Vector greatest{};
  for (int64_t c = 0; c < head_width; ++c)
    greatest = larger(greatest, larger(load(tokens + c * panel), -load(tokens + c * panel)));
  return greatest;
}

/// For queries and keys: a word has two channels, and each token has a step.
inline void round_by_token(float* head) {
  constexpr float greatest_whole = 4095;  // so that a head's products add up within a word
  for (float* tokens = head; tokens != head + panel; tokens += lanes) {
    const Vector step = greatest_size(tokens) / greatest_whole + 1e-15F;
    const Vector scale = 1 / step;
    for (int64_t c = 0; c < head_width; c += 2)
      store_pairs(tokens + c / 2 * panel, load(tokens + c * panel) * scale, load(tokens + (c + 1) * panel) * scale);
    store(tokens + steps_of_head, step);
  }
}

/// For values: a word has two tokens, and all share a step.
inline void round_together(float* head) {
  const Vector sizes = larger(greatest_size(head), greatest_size(head + lanes));
  float step = 0;
  for (int lane = 0; lane < lanes; ++lane) step = step < sizes[lane] ? sizes[lane] : step;
  step = step / (greatest_half - 1) + 1e-15F;
  for (int64_t i = 0; i < 2 * head_width; ++i)
    reinterpret_cast<Halves*>(head)[i] = __builtin_convertvector(rounded(load(head + i * lanes) * (1 / step)), Halves);
  head[steps_of_head] = step;
}

/// `attend`, on heads that those two have rounded.
inline void attend_rounded(const float* queries, const float* keys, const float* values, const Reach& reach,
                           float* scores, float* output) {
  constexpr int64_t panel_stride = token_width * panel;
  const Vector query_steps[2] = {load(queries + steps_of_head), load(queries + steps_of_head + lanes)};
  Vector greatest[2] = {Vector{} - 3e38F, Vector{} - 3e38F};
  for (int64_t key = reach.first; key < reach.end; key += attention_rows) {
    const float* own = keys + key / panel * panel_stride + key % panel;
    Words sums[attention_rows][2] = {};
    add_pair_tile<1, panel>(sums, own, queries, head_width / 2,
                            keys + (key / panel + 1) * panel_stride + key % panel * head_width / 2);
    Vector tile[attention_rows][2];
    LANNER_UNROLL
    for (int i = 0; i < 2 * attention_rows; ++i) {
      tile[i / 2][i % 2] =
          __builtin_convertvector(sums[i / 2][i % 2], Vector) * query_steps[i % 2] * own[steps_of_head + i / 2];
    }
    store_scores(tile, key, reach, scores, greatest);
  }
  Vector totals[2];
  weigh_scores(reach, greatest, scores, totals);

  // A query's weights add up to greatest_half at most, so no sum overflows. They also carry their values' steps.
  const auto step_of = [&](int64_t key) { return values[key / panel * panel_stride + steps_of_head]; };
  float step = 0;
  for (int64_t key = reach.first; key < reach.end; key += attention_rows)
    step = step < step_of(key) ? step_of(key) : step;
  const Vector scales[2] = {greatest_half / step / totals[0], greatest_half / step / totals[1]};
  for (int64_t key = reach.first; key < reach.end; key += 2) {
    LANNER_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float* from = scores + key * panel + half * lanes;
      const Vector scale = scales[half] * step_of(key);
      store_pairs(scores + key / 2 * panel + half * lanes, load(from) * scale,
                  key + 1 < reach.end ? load(from + panel) * scale : Vector{});
    }
  }
  for (int64_t channel = 0; channel < head_width; channel += attention_rows) {
    Words sums[attention_rows][2] = {};
    for (int64_t key = reach.first; key < reach.end; key += panel - key % panel) {
      const float* own = values + key / panel * panel_stride + channel * lanes + key % panel / 2;
      add_pair_tile<lanes, 1>(sums, own, scores + key / 2 * panel,
                              (smaller(panel - key % panel, reach.end - key) + 1) / 2, own + panel_stride);
    }
    LANNER_UNROLL
    for (int i = 0; i < 2 * attention_rows; ++i) {
      store(output + channel * panel + i * lanes,
            __builtin_convertvector(sums[i / 2][i % 2], Vector) * (step / greatest_half));
    }
  }
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
