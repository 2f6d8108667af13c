#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

inline Vector load_gated(const float* image, const float* gate, int64_t at) {
  if (gate == nullptr) return load(image + at);
  return load(gate + at) <= 0 ? Vector{} : load(image + at);
}

template <int Count>
void mix_of(const Mix mix, int64_t first, int64_t count, int64_t channels) {
  for (int64_t pixel = first; pixel < first + count; pixel += channels) {
    for (int64_t c = 0; c < channels; c += lanes) {
      Vector sum = load(mix.shift + c);
      sum += load(mix.scales[0] + c) * load_gated(mix.operands.images[0], mix.operands.gate, pixel + c);
      LANNER_UNROLL
      for (int i = 1; i < Count; ++i) sum += load(mix.scales[i] + c) * load(mix.operands.images[i] + pixel + c);
      store(mix.output + pixel + c, mix.relu ? relu(sum) : sum);
    }
  }
}

inline void mix(const Mix& mix, int64_t first, int64_t count, int64_t channels) {
  const int operands = mix.operands.count;
  (operands == 1 ? mix_of<1> : operands == 2 ? mix_of<2> : mix_of<3>)(mix, first, count, channels);
}

template <int Count>
void add_products_of(const Operands a, const Operands others, int64_t first, int64_t count, int64_t channels,
                     float* sums) {
  // A few pixels at a time, so that the sums stay in registers and the reads stay close to sequential.
  const int64_t stride = 8 * channels;
  for (int64_t block = first; block < first + count; block += stride) {
    const int64_t end = smaller(block + stride, first + count);
    for (int64_t c = 0; c < channels; c += lanes) {
      Vector totals[1 + Count];
      LANNER_UNROLL
      for (int i = 0; i <= Count; ++i) totals[i] = load(sums + i * channels + c);
      for (int64_t at = block + c; at < end; at += channels) {
        const Vector value = load_gated(a.images[0], a.gate, at);
        totals[0] += value;
        LANNER_UNROLL
        for (int i = 0; i < Count; ++i) totals[1 + i] += value * load(others.images[i] + at);
      }
      LANNER_UNROLL
      for (int i = 0; i <= Count; ++i) store(sums + i * channels + c, totals[i]);
    }
  }
}

inline void add_products(const Operands& a, const Operands& others, int64_t first, int64_t count, int64_t channels,
                         float* sums) {
  const auto add = others.count == 1 ? add_products_of<1> : others.count == 2 ? add_products_of<2> : add_products_of<3>;
  add(a, others, first, count, channels, sums);
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
