#include <algorithm>
#include <vector>

#include "lanner/kernels/fused.h"
#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// A grid of windows over an image. Each window, flattened, is one row of a matrix.
struct Windows {
  const float* image = nullptr;
  ImageShape shape;
  int64_t grid_height = 0;
  int64_t grid_width = 0;
  int64_t stride = 1;
  int64_t top = 0;  ///< of the first window; negative in the padding
  int64_t left = 0;
  int64_t height = 1;
  int64_t width = 1;

  int64_t count() const { return shape.batch * grid_height * grid_width; }
  int64_t depth() const { return height * width * shape.channels; }
  /// Whether the image already is that matrix.
  bool are_pixels() const { return height * width == 1 && top == 0 && left == 0 && count() == shape.pixels(); }

  /// Writes values [first, end) of a window to `into`.
  void gather(int64_t window, int64_t first, int64_t end, float* into) const {
    const int64_t line = window / grid_width;
    const Tile tile = shape.tile(line / grid_height, line % grid_height * stride + top,
                                 window % grid_width * stride + left, height, width);
    if (tile.bottom - tile.top < height || tile.right - tile.left < width) std::fill_n(into, end - first, 0.0F);
    for (int64_t y = tile.top; y < tile.bottom; ++y) {
      const int64_t start = y * width * shape.channels;
      const int64_t from = std::max(first, start + tile.left * shape.channels);
      const int64_t to = std::min(end, start + tile.right * shape.channels);
      if (from < to)
        std::copy_n(image + tile.offset + y * tile.row_stride + from - start, to - from, into + from - first);
    }
  }
};

Windows forward_windows(const Convolution& conv, const float* input) {
  const ImageShape output = conv.output();
  const int64_t corner = -(conv.kernel / 2);
  return {input, conv.input, output.height, output.width, conv.stride, corner, corner, conv.kernel, conv.kernel};
}

/// output[windows, columns] = epilogue(windows x weights).
void multiply_windows(const SimdKernels& simd, const Windows& windows, const WeightMatrix& weights,
                      const Epilogue& epilogue, float* output) {
  constexpr int64_t block_rows = 96;
  const int64_t panel = simd.panel;
  const int64_t depth = weights.depth;
  const int64_t rows = windows.count();
  const int64_t columns = weights.columns;
  const auto multiply = [&](const float* a, int64_t row, int64_t row_count, const float* b, int64_t column,
                            int64_t column_count) {
    const int64_t corner = row * columns + column;
    simd.multiply({a, depth, 1, b, depth * panel, output + corner, columns, row_count, column_count, depth, false,
                   Epilogue{epilogue.bias != nullptr ? epilogue.bias + column : nullptr,
                            epilogue.residual != nullptr ? epilogue.residual + corner : nullptr, epilogue.relu}});
  };
  const auto gather = [&](int64_t first, int64_t end, float* into) {
    for (int64_t row = first; row < end; ++row) windows.gather(row, 0, depth, into + (row - first) * depth);
  };
  const bool in_place = windows.are_pixels();

  // The smaller operand is prepared whole. Each task prepares its own piece of the larger one, and uses it at once.
  if (rows > columns) {
    const Scratch own = scratch(weights.packed != nullptr ? 0 : round_up(columns, panel) * depth);
    if (weights.packed == nullptr) pack_panels(weights, panel, own.get());
    const float* packed = weights.packed != nullptr ? weights.packed : own.get();
    const int64_t block = std::clamp<int64_t>(round_up(divide_up(rows, 4 * thread_count()), 24), 24, block_rows);
    run_tasks(divide_up(rows, block), in_place ? 0 : block * depth, [&](int64_t index, float* gathered) {
      const int64_t row = index * block;
      const int64_t count = std::min(block, rows - row);
      if (!in_place) gather(row, row + count, gathered);
      multiply(in_place ? windows.image + row * depth : gathered, row, count, packed, 0, columns);
    });
    return;
  }
  const Scratch gathered = scratch(in_place ? 0 : rows * depth);
  if (!in_place)
    run_ranges(rows, 32, [&](int64_t first, int64_t end) { gather(first, end, gathered.get() + first * depth); });
  const int64_t block = columns >= 256 * thread_count() ? 128 : 64;
  run_tasks(divide_up(columns, block), block * depth, [&](int64_t index, float* packed) {
    const int64_t column = index * block;
    const int64_t count = std::min(block, columns - column);
    for (int64_t j = 0; j < count && weights.packed == nullptr; j += panel)
      weights.pack_panel(column + j, packed + j * depth);
    multiply(in_place ? windows.image : gathered.get(), 0, rows,
             weights.packed != nullptr ? weights.packed + column * depth : packed, column, count);
  });
}

void direct_forward(const Convolution& conv, const float* input, const Epilogue& epilogue, float* output) {
  // Over few channels, gathering a window costs about as much as multiplying it.
  if (conv.kernel > 1 && conv.input.channels <= 32 && conv.output().width >= 32)
    return fused_banded.forward(conv, {input}, epilogue, output, nullptr);
  multiply_windows(*conv.simd, forward_windows(conv, input), forward_weights(conv), epilogue, output);
}

void direct_input_gradient(const Convolution& conv, const float* output_gradient, float* gradient) {
  const ImageShape& input = conv.input;
  const Scratch dense = scratch(conv.stride == 1 ? 0 : conv.output().pixels() * input.channels);
  for (int64_t phase = 0; phase < conv.stride * conv.stride; ++phase) {
    const int64_t top = phase / conv.stride;
    const int64_t left = phase % conv.stride;
    const Phase down = phase_of(conv, top, input.height);
    const Phase across = phase_of(conv, left, input.width);
    if (down.pixels == 0 || across.pixels == 0) continue;
    std::vector<int64_t> taps;
    for (const int64_t y : down.taps) {
      for (const int64_t x : across.taps) taps.push_back(y * conv.kernel + x);
    }
    if (!taps.empty()) {
      const Windows windows{output_gradient,   conv.output(),       down.pixels,           across.pixels,          1,
                            down.first_output, across.first_output, std::ssize(down.taps), std::ssize(across.taps)};
      multiply_windows(*conv.simd, windows, backward_weights(conv, taps), {},
                       conv.stride == 1 ? gradient : dense.get());
    }
    if (conv.stride == 1) return;
    run_tasks(input.batch * down.pixels, 0, [&](int64_t line, float*) {
      for (int64_t x = 0; x < across.pixels; ++x) {
        float* to =
            gradient + input.offset(line / down.pixels, line % down.pixels * conv.stride + top, x * conv.stride + left);
        if (taps.empty()) {
          std::fill_n(to, input.channels, 0.0F);
        } else {
          std::copy_n(dense.get() + (line * across.pixels + x) * input.channels, input.channels, to);
        }
      }
    });
  }
}

/// Rows that are pieces of longer ones are too short for the hardware's prefetcher.
void prefetch(const float* row, int64_t count) {
  for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(row + i);
}

/// gradient[out, depth] += output_gradient^T x windows. A task sums one block of it over one slice of the pixels.
void direct_weight_gradient(const Convolution& conv, const float* input, const float* output_gradient,
                            float* gradient) {
  constexpr int64_t block = 256;
  constexpr int64_t chunk = 192;  // pixels packed at once
  constexpr int64_t lookahead = 4;
  constexpr int64_t enough_tasks = 16;
  const SimdKernels& simd = *conv.simd;
  const Windows windows = forward_windows(conv, input);
  const int64_t panel = simd.panel;
  const int64_t panel_stride = (chunk + 1) * panel;  // not a power of two, so that panels use different cache sets
  const int64_t outs = conv.out_channels;
  const int64_t depth = conv.depth();
  const int64_t pixels = windows.count();
  const int64_t blocks = divide_up(outs, block) * divide_up(depth, block);
  const int64_t slices = std::min(divide_up(enough_tasks, blocks), divide_up(pixels, 4 * chunk));
  const Scratch partial = scratch((slices - 1) * outs * depth);

  const int64_t packed_floats = block / panel * panel_stride;
  run_tasks(blocks * slices, 2 * packed_floats + block, [&](int64_t index, float* left) {
    float* right = left + packed_floats;
    float* window = right + packed_floats;
    const int64_t slice = index / blocks;
    const int64_t out = index % blocks % divide_up(outs, block) * block;
    const int64_t column = index % blocks / divide_up(outs, block) * block;
    const int64_t rows = std::min(block, outs - out);
    const int64_t columns = std::min(block, depth - column);
    float* sums = (slice == 0 ? gradient : partial.get() + (slice - 1) * outs * depth) + out * depth + column;
    const int64_t begin = pixels * slice / slices;
    const int64_t end = pixels * (slice + 1) / slices;
    for (int64_t first = begin; first < end; first += chunk) {
      const int64_t count = std::min(chunk, end - first);
      for (int64_t i = 0; i < count; ++i) {
        if (const int64_t later = first + i + lookahead; later < end) {
          prefetch(output_gradient + later * outs + out, rows);
          if (windows.are_pixels()) prefetch(input + later * depth + column, columns);
        }
        simd.pack_row(output_gradient + (first + i) * outs + out, conv.scale != nullptr ? conv.scale + out : nullptr,
                      rows, {left + i * panel, panel_stride, 0});
        if (!windows.are_pixels()) windows.gather(first + i, column, column + columns, window);
        simd.pack_row(windows.are_pixels() ? input + (first + i) * depth + column : window, nullptr, columns,
                      {right + i * panel, panel_stride, 0});
      }
      for (int64_t row = 0; row < rows; row += panel) {
        simd.multiply({left + row / panel * panel_stride,
                       1,
                       panel,
                       right,
                       panel_stride,
                       sums + row * depth,
                       depth,
                       std::min(panel, rows - row),
                       columns,
                       count,
                       slice == 0 || first > begin,
                       {}});
      }
    }
  });
  add_slices(partial.get(), slices - 1, outs * depth, gradient);
}

}  // namespace

const ConvAlgorithm direct_algorithm{
    direct_forward,
    direct_input_gradient,
    direct_weight_gradient,
    {"kernel::direct forward", "kernel::direct input gradient", "kernel::direct weight gradient"},
    1,
    [](const Convolution& conv) { return round_up(conv.out_channels, conv.simd->panel) * conv.depth(); },
    [](const Convolution& conv, float* into) { pack_panels(forward_weights(conv), conv.simd->panel, into); }};

}  // namespace lanner::kernels
