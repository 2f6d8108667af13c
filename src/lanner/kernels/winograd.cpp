#include <algorithm>
#include <array>
#include <bit>

#include "lanner/kernels/conv.h"
#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

constexpr int64_t positions = 36;

/// The distance between positions: an odd number of cache lines, so that the 36 streams use different cache sets.
int64_t position_stride(int64_t floats) { return round_up(floats, 32) + 16; }

/// An image cut into tiles of 4x4 output pixels.
struct Tiling {
  ImageShape shape;
  int64_t down = divide_up(shape.height, 4);
  int64_t across = divide_up(shape.width, 4);

  int64_t count() const { return shape.batch * down * across; }
  /// With a border of 1, the 6x6 input pixels that the tile needs.
  Tile tile(int64_t index, int64_t border) const {
    const int64_t line = index / across;
    return shape.tile(line / down, line % down * 4 - border, index % across * 4 - border, 4 + 2 * border,
                      4 + 2 * border);
  }
};

/// Between the positions of transformed weights: [36, panels, ins, panel].
int64_t weights_stride(int64_t ins, int64_t outs, int64_t panel) {
  return position_stride(round_up(outs, panel) * ins);
}

/// `taps` has room for a panel of the weights.
void transform_panel(const SimdKernels& simd, const WeightMatrix& weights, int64_t column, float* taps, float* into,
                     int64_t stride) {
  weights.pack_panel(column, taps);
  simd.transform_weights(taps, weights.depth / 9 * simd.panel, into, stride);
}

void transform_all(const SimdKernels& simd, const WeightMatrix& weights, float* into) {
  const int64_t panel = simd.panel;
  const int64_t ins = weights.depth / 9;
  run_tasks(divide_up(weights.columns, panel), weights.depth * panel, [&](int64_t index, float* taps) {
    transform_panel(simd, weights, index * panel, taps, into + index * panel * ins,
                    weights_stride(ins, weights.columns, panel));
  });
}

/// output = epilogue(input convolved with `weights`), whose rows are (tap, input channel).
void convolve(const SimdKernels& simd, const ImageShape& shape, const float* input, const WeightMatrix& weights,
              const Epilogue& epilogue, float* output) {
  const int64_t panel = simd.panel;
  const int64_t ins = shape.channels;
  const int64_t outs = weights.columns;
  const Tiling input_tiles{shape};
  const Tiling output_tiles{{shape.batch, shape.height, shape.width, outs}};
  const int64_t tiles = input_tiles.count();
  const int64_t taps_floats = weights.depth * panel;

  // v: transformed input, [36, tiles, ins]. u: transformed weights, [36, panels, ins, panel]. m: their products.
  const auto transform_input = [&](int64_t first, int64_t end, float* v, int64_t v_stride) {
    for (int64_t tile = first; tile < end; ++tile) {
      simd.transform_input(input, input_tiles.tile(tile, 1), ins, {v + (tile - first) * ins, panel, v_stride});
    }
  };
  const int64_t whole_stride = weights_stride(ins, outs, panel);
  // Panels are also for writing, but these are only read.
  const auto part_of = [&](const float* whole, int64_t column) {
    return Panels{const_cast<float*>(whole) + column * ins, ins * panel, whole_stride};
  };
  const auto finish = [&](Panels v, int64_t first, int64_t count, Panels u, int64_t column, int64_t columns, float* m) {
    const int64_t m_stride = position_stride(count * columns);
    for (int64_t p = 0; p < positions; ++p) {
      simd.multiply({v.data + p * v.position_stride,
                     ins,
                     1,
                     u.data + p * u.position_stride,
                     u.panel_stride,
                     m + p * m_stride,
                     columns,
                     count,
                     columns,
                     ins,
                     false,
                     {}});
    }
    Epilogue shifted = epilogue;
    if (shifted.bias != nullptr) shifted.bias += column;
    for (int64_t i = 0; i < count; ++i) {
      Tile tile = output_tiles.tile(first + i, 0);
      tile.offset += column;
      simd.transform_output({m + i * columns, panel, m_stride}, columns, shifted, output, tile);
    }
  };

  // The smaller operand is transformed whole. Each task transforms its own piece of the larger one.
  if (tiles > outs) {
    const Scratch own = scratch(weights.packed != nullptr ? 0 : positions * whole_stride);
    if (weights.packed == nullptr) transform_all(simd, weights, own.get());
    const Panels u = part_of(weights.packed != nullptr ? weights.packed : own.get(), 0);
    const int64_t block = ins * outs >= 256 * 256 && tiles >= 384 * thread_count() ? 48 : 24;
    const int64_t v_stride = position_stride(block * ins);
    run_tasks(divide_up(tiles, block), positions * (v_stride + position_stride(block * outs)),
              [&](int64_t index, float* v) {
                const int64_t first = index * block;
                const int64_t count = std::min(block, tiles - first);
                transform_input(first, first + count, v, v_stride);
                finish({v, panel, v_stride}, first, count, u, 0, outs, v + positions * v_stride);
              });
    return;
  }
  const int64_t v_stride = position_stride(tiles * ins);
  const Scratch v = scratch(positions * v_stride);
  run_ranges(tiles, 8,
             [&](int64_t first, int64_t end) { transform_input(first, end, v.get() + first * ins, v_stride); });
  constexpr int64_t block = 32;
  const int64_t u_stride = position_stride(block * ins);
  const int64_t floats = taps_floats + positions * (u_stride + position_stride(tiles * block));
  run_tasks(divide_up(outs, block), floats, [&](int64_t index, float* taps) {
    float* u = taps + taps_floats;
    const int64_t column = index * block;
    const int64_t columns = std::min(block, outs - column);
    for (int64_t j = 0; j < columns && weights.packed == nullptr; j += panel)
      transform_panel(simd, weights, column + j, taps, u + j * ins, u_stride);
    finish({v.get(), panel, v_stride}, 0, tiles,
           weights.packed != nullptr ? part_of(weights.packed, column) : Panels{u, ins * panel, u_stride}, column,
           columns, u + positions * u_stride);
  });
}

void winograd_forward(const Convolution& conv, const float* input, const Epilogue& epilogue, float* output) {
  convolve(*conv.simd, conv.input, input, forward_weights(conv), epilogue, output);
}

void winograd_input_gradient(const Convolution& conv, const float* output_gradient, float* gradient) {
  constexpr std::array<int64_t, 9> mirrored{8, 7, 6, 5, 4, 3, 2, 1, 0};
  convolve(*conv.simd, conv.output(), output_gradient, backward_weights(conv, mirrored), {}, gradient);
}

/// A chunk of tiles of the input and of the output's gradient, transformed: [36, panels, tiles, panel] each.
struct TileChunk {
  TileChunk(const Convolution& of, int64_t tiles) : conv(of), panel_stride((tiles | 1) * panel) {}

  int64_t floats() const { return positions * (v_stride + m_stride); }

  /// Puts tile number `tile` in place `index`.
  void transform(const float* input, const float* output_gradient, int64_t tile, int64_t index, float* memory) const {
    float* v = memory + index * panel;
    conv.simd->transform_input(input, Tiling{conv.input}.tile(tile, 1), conv.input.channels,
                               {v, panel_stride, v_stride});
    conv.simd->transform_output_gradient(output_gradient, Tiling{conv.output()}.tile(tile, 0), conv.out_channels,
                                         {v + positions * v_stride, panel_stride, m_stride});
  }

  const Convolution& conv;
  int64_t panel = conv.simd->panel;
  int64_t panel_stride;
  // A partial last panel is multiplied whole, and its spare lanes are never stored.
  int64_t v_stride = position_stride(divide_up(conv.input.channels, panel) * panel_stride);
  int64_t m_stride = position_stride(divide_up(conv.out_channels, panel) * panel_stride);
};

/// Some pairs of an output and an input channel, with 36 sums over tiles for each.
struct PairBlock {
  int64_t out;
  int64_t in;
  int64_t rows;
  int64_t columns;

  int64_t stride() const { return position_stride(rows * columns); }

  void multiply(const TileChunk& chunk, const float* memory, int64_t tiles, bool accumulate, float* sums) const {
    const int64_t panel = chunk.panel;
    const float* m = memory + positions * chunk.v_stride;
    for (int64_t p = 0; p < positions; ++p) {
      for (int64_t row = 0; row < rows; row += panel) {
        chunk.conv.simd->multiply({m + p * chunk.m_stride + (out + row) / panel * chunk.panel_stride,
                                   1,
                                   panel,
                                   memory + p * chunk.v_stride + in / panel * chunk.panel_stride,
                                   chunk.panel_stride,
                                   sums + p * stride() + row * columns,
                                   columns,
                                   std::min(panel, rows - row),
                                   columns,
                                   tiles,
                                   accumulate,
                                   {}});
      }
    }
  }

  /// Transforms the sums back into 9 taps.
  void add_to(const Convolution& conv, const float* sums, float* gradient) const {
    for (int64_t row = 0; row < rows; ++row) {
      conv.simd->add_weight_gradient(sums + row * columns, stride(), columns,
                                     conv.scale != nullptr ? conv.scale[out + row] : 1,
                                     gradient + (out + row) * conv.depth() + in, conv.input.channels);
    }
  }
};

/// For many channels: all threads transform a chunk, and then each task takes a block of channel pairs.
void weight_gradient_by_channels(const Convolution& conv, const float* input, const float* output_gradient,
                                 float* gradient) {
  constexpr int64_t longest_chunk = 192;
  constexpr int64_t side = 64;
  const int64_t ins = conv.input.channels;
  const int64_t outs = conv.out_channels;
  const int64_t tiles = Tiling{conv.input}.count();
  const int64_t length = divide_up(tiles, divide_up(tiles, longest_chunk));
  const TileChunk chunk(conv, length);
  const Scratch memory = scratch(chunk.floats());
  for (int64_t first = 0; first < tiles; first += length) {
    const int64_t count = std::min(length, tiles - first);
    run_ranges(count, 8, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) chunk.transform(input, output_gradient, first + i, i, memory.get());
    });
    const int64_t across = divide_up(ins, side);
    run_tasks(divide_up(outs, side) * across, positions * position_stride(side * side),
              [&](int64_t index, float* sums) {
                const int64_t out = index / across * side;
                const int64_t in = index % across * side;
                const PairBlock block{out, in, std::min(side, outs - out), std::min(side, ins - in)};
                block.multiply(chunk, memory.get(), count, false, sums);
                block.add_to(conv, sums, gradient);
              });
  }
}

/// For many tiles: each task takes a slice of them through all pairs, so its operands stay in its own cache.
void weight_gradient_by_tiles(const Convolution& conv, const float* input, const float* output_gradient, int64_t slices,
                              float* gradient) {
  constexpr int64_t length = 64;
  const PairBlock block{0, 0, conv.out_channels, conv.input.channels};
  const TileChunk chunk(conv, length);
  const int64_t tiles = Tiling{conv.input}.count();
  const int64_t weights = conv.out_channels * conv.depth();
  const Scratch partial = scratch((slices - 1) * weights);
  run_tasks(slices, chunk.floats() + positions * block.stride(), [&](int64_t slice, float* memory) {
    float* sums = memory + chunk.floats();
    const int64_t begin = tiles * slice / slices;
    const int64_t end = tiles * (slice + 1) / slices;
    for (int64_t first = begin; first < end; first += length) {
      const int64_t count = std::min(length, end - first);
      for (int64_t i = 0; i < count; ++i) chunk.transform(input, output_gradient, first + i, i, memory);
      block.multiply(chunk, memory, count, first > begin, sums);
    }
    float* own = slice == 0 ? gradient : partial.get() + (slice - 1) * weights;
    if (slice > 0) std::fill_n(own, weights, 0.0F);
    block.add_to(conv, sums, own);
  });
  add_slices(partial.get(), slices - 1, weights, gradient);
}

void winograd_weight_gradient(const Convolution& conv, const float* input, const float* output_gradient,
                              float* gradient) {
  const int64_t tiles = Tiling{conv.input}.count();
  const int64_t pairs = conv.input.channels * conv.out_channels;
  // A slice ends with a transform and a sum of all the weights, which must be small beside its products.
  const int64_t slices = std::min<int64_t>(std::bit_floor(static_cast<uint64_t>(tiles / 256)), 16);
  if (slices < 2 || pairs > 256 * 256) return weight_gradient_by_channels(conv, input, output_gradient, gradient);
  weight_gradient_by_tiles(conv, input, output_gradient, slices, gradient);
}

}  // namespace

const ConvAlgorithm winograd_algorithm{
    winograd_forward,
    winograd_input_gradient,
    winograd_weight_gradient,
    {"kernel::winograd forward", "kernel::winograd input gradient", "kernel::winograd weight gradient"},
    0.25,
    [](const Convolution& conv) {
      return positions * weights_stride(conv.input.channels, conv.out_channels, conv.simd->panel);
    },
    [](const Convolution& conv, float* into) { transform_all(*conv.simd, forward_weights(conv), into); }};

}  // namespace lanner::kernels
