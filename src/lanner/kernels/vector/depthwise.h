#pragma once

#include "lanner/kernels/vector/simd.h"
#include "lanner/kernels/vector/simd_kernels.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

/// So many pixels of a row share each load of a tap. It divides depthwise_run.
constexpr int run_pixels = lanes == 16 ? 8 : 4;

template <int Kernel, int Stride>
void depthwise_forward_of(const DepthwiseBand band, const Epilogue epilogue, float* output, float* sums) {
  const Strip& strip = band.first_row;
  const int64_t all = strip.pixel_stride;
  for (int64_t own = 0; own < strip.channels; own += lanes) {
    const int64_t c = strip.first_channel + own;
    const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : Vector{};
    Vector plain{}, squares{};
    for (int64_t y = 0; y < band.rows; ++y) {
      for (int64_t x = 0; x < strip.pixels; x += run_pixels) {
        Vector results[run_pixels];
        LANNER_UNROLL for (int i = 0; i < run_pixels; ++i) results[i] = bias;
        for (int down = 0; down < Kernel; ++down) {
          const float* line = band.staged + (y * Stride + down) * band.staged_row_stride + x * Stride * depthwise_block;
          Vector taps[Kernel];
          LANNER_UNROLL for (int k = 0; k < Kernel; ++k) taps[k] = load(band.taps + (down * Kernel + k) * all + c);
          LANNER_UNROLL for (int place = 0; place < (run_pixels - 1) * Stride + Kernel; ++place) {
            const Vector value = load(line + place * depthwise_block + own);
            LANNER_UNROLL for (int k = place % Stride; k < Kernel; k += Stride) {
              if (place >= k && (place - k) / Stride < run_pixels) results[(place - k) / Stride] += value * taps[k];
            }
          }
        }
        const int64_t at = strip.offset + (y * strip.pixels + x) * all + c;
        LANNER_UNROLL for (int i = 0; i < run_pixels; ++i) {
          if (x + i >= strip.pixels) break;
          if (epilogue.residual != nullptr) results[i] += load(epilogue.residual + at + i * all);
          store(output + at + i * all, epilogue.relu ? relu(results[i]) : results[i]);
          plain += results[i];
          squares += results[i] * results[i];
        }
      }
    }
    store(sums + c, plain);
    store(sums + all + c, squares);
  }
}

inline void depthwise_forward(const DepthwiseBand& band, const Epilogue& epilogue, float* output, float* sums) {
  (band.kernel == 3   ? (band.stride == 1 ? depthwise_forward_of<3, 1> : depthwise_forward_of<3, 2>)
   : band.stride == 1 ? depthwise_forward_of<5, 1>
                      : depthwise_forward_of<5, 2>)(band, epilogue, output, sums);
}

/// Both gradients read the same window of the staged one, under taps that are turned half round.
template <int Kernel, int Stride>
void depthwise_backward_of(const DepthwiseBand band, const LazyImage input, float* gradient, float* sums) {
  constexpr int pad = Kernel / 2;
  const Strip& strip = band.first_row;
  const int64_t all = strip.pixel_stride;
  for (int64_t own = 0; own < strip.channels; own += lanes) {
    const int64_t c = strip.first_channel + own;
    const Vector scale = input.scale != nullptr ? load(input.scale + c) : Vector{} + 1;
    const Vector shift = input.scale != nullptr ? load(input.shift + c) : Vector{};
    Vector plain{}, products{};
    Vector tap_sums[Kernel * Kernel] = {};
    for (int64_t y = 0; y < band.rows; ++y) {
      for (int64_t x = 0; x < strip.pixels; x += run_pixels) {
        const int64_t at = strip.offset + (y * strip.pixels + x) * all + c;
        Vector inputs[run_pixels], results[run_pixels] = {};
        LANNER_UNROLL for (int i = 0; i < run_pixels; ++i) {
          inputs[i] = x + i < strip.pixels ? load(input.values + at + i * all) * scale + shift : Vector{};
          if (input.relu) inputs[i] = relu(inputs[i]);
        }
        // At stride 2, the other rows and columns hold only the zeros between the staged pixels.
        for (int64_t down = (y + pad) % Stride; down < Kernel; down += Stride) {
          const float* line = band.staged + (y + down) * band.staged_row_stride + x * depthwise_block + own;
          const int64_t last = Kernel * Kernel - 1 - down * Kernel;
          LANNER_UNROLL for (int k = 0; k < Kernel; ++k) {
            const Vector tap = load(band.taps + (last - k) * all + c);
            Vector sum = tap_sums[last - k];
            LANNER_UNROLL for (int i = (k + pad) % Stride; i < run_pixels; i += Stride) {
              const Vector value = load(line + (i + k) * depthwise_block);
              results[i] += value * tap;
              sum += value * inputs[i];
            }
            tap_sums[last - k] = sum;
          }
        }
        LANNER_UNROLL for (int i = 0; i < run_pixels; ++i) {
          if (x + i >= strip.pixels) break;
          if (input.relu) results[i] = inputs[i] <= 0 ? Vector{} : results[i];
          store(gradient + at + i * all, results[i]);
          plain += results[i];
          products += results[i] * load(input.values + at + i * all);
        }
      }
    }
    store(sums + c, plain);
    store(sums + all + c, products);
    for (int tap = 0; tap < Kernel * Kernel; ++tap) store(sums + (2 + tap) * all + c, tap_sums[tap]);
  }
}

inline void depthwise_backward(const DepthwiseBand& band, const LazyImage& input, float* gradient, float* sums) {
  (band.kernel == 3   ? (band.stride == 1 ? depthwise_backward_of<3, 1> : depthwise_backward_of<3, 2>)
   : band.stride == 1 ? depthwise_backward_of<5, 1>
                      : depthwise_backward_of<5, 2>)(band, input, gradient, sums);
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
