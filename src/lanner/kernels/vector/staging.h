#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

template <int Terms, bool Relu>
void stage_terms(const LazyImage image, const Strip strip, const Panels into) {
  for (int64_t pixel = 0; pixel < strip.pixels; ++pixel) {
    const int64_t at = strip.offset + pixel * strip.pixel_stride;
    float* to = into.data + pixel * into.position_stride;
    for (int64_t own = 0; own < strip.channels; own += lanes) {
      const int64_t c = strip.first_channel + own;
      Vector value = load(image.values + at + c);
      if constexpr (Terms > 0) value = value * load(image.scale + c) + load(image.shift + c);
      if constexpr (Terms > 1) value += load(image.others + at + c) * load(image.other_scale + c);
      store(to + static_cast<uint64_t>(own) / panel * into.panel_stride + static_cast<uint64_t>(own) % panel,
            Relu ? relu(value) : value);
    }
  }
}

inline void stage(const LazyImage& image, const Strip& strip, Panels into) {
  (image.scale == nullptr    ? stage_terms<0, false>
   : image.others != nullptr ? stage_terms<2, false>
   : image.relu              ? stage_terms<1, true>
                             : stage_terms<1, false>)(image, strip, into);
}

template <bool Gates>
void add_sums_of(const float* gradient, const LazyImage image, const Strip strip, float* gated, float* sums) {
  // A few pixels at a time, so that the sums stay in registers and the reads stay close to sequential.
  const int64_t stride = strip.pixel_stride;
  const int64_t last = strip.offset + strip.pixels * stride;
  for (int64_t block = strip.offset; block < last; block += 8 * stride) {
    const int64_t end = smaller(block + 8 * stride, last);
    for (int64_t c = strip.first_channel; c < strip.first_channel + strip.channels; c += lanes) {
      const Vector scale = Gates ? load(image.scale + c) : Vector{};
      const Vector shift = Gates ? load(image.shift + c) : Vector{};
      Vector plain{}, products{};
      for (int64_t at = block + c; at < end; at += stride) {
        const Vector value = load(image.values + at);
        Vector own = load(gradient + at);
        if constexpr (Gates) store(gated + at, own = value * scale + shift <= 0 ? Vector{} : own);
        plain += own;
        products += own * value;
      }
      store(sums + c, load(sums + c) + plain);
      store(sums + stride + c, load(sums + stride + c) + products);
    }
  }
}

inline void add_gated_sums(const float* gradient, const LazyImage& image, const Strip& strip, float* gated,
                           float* sums) {
  (image.relu ? add_sums_of<true> : add_sums_of<false>)(gradient, image, strip, gated, sums);
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
