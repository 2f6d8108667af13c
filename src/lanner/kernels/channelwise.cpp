#include "lanner/kernels/channelwise.h"

#include "lanner/kernels/parallel.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// Few enough that their sums are accurate in floats.
constexpr int64_t piece_pixels = 256;

int64_t pieces_per_image(const ImageShape& shape) { return divide_up(shape.height * shape.width, piece_pixels); }

/// Calls visit(piece, the offset of its first value, its number of values) for every piece of every image.
template <typename Visit>
void for_each_piece(const ImageShape& shape, Visit visit) {
  const int64_t pixels = shape.height * shape.width;
  const int64_t pieces = pieces_per_image(shape);
  const int64_t count = shape.batch * pieces;
  run_ranges(count, divide_up(count, 4 * thread_count()), [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t first = piece % pieces * piece_pixels;
      visit(piece, (piece / pieces * pixels + first) * shape.channels,
            std::min(piece_pixels, pixels - first) * shape.channels);
    }
  });
}

}  // namespace

ChannelSums channel_sums(const ImageShape& shape, const Operands& a, const Operands& others, const Routines& routines) {
  const int64_t channels = shape.channels;
  const int64_t pieces = pieces_per_image(shape);
  const int64_t floats = (1 + others.count) * channels;
  const Scratch partial = scratch(shape.batch * pieces * floats);
  for_each_piece(shape, [&](int64_t piece, int64_t first, int64_t count) {
    std::fill_n(partial.get() + piece * floats, floats, 0.0F);
    routines.add_products(a, others, first, count, channels, partial.get() + piece * floats);
  });
  const std::vector<double> zeros(shape.batch * channels);
  ChannelSums sums{zeros, std::vector(others.count, zeros)};
  for (int64_t piece = 0; piece < shape.batch * pieces; ++piece) {
    for (int kind = 0; kind <= others.count; ++kind) {
      const float* from = partial.get() + piece * floats + kind * channels;
      double* to = (kind == 0 ? sums.plain : sums.products[kind - 1]).data() + piece / pieces * channels;
      for (int64_t c = 0; c < channels; ++c) to[c] += from[c];
    }
  }
  return sums;
}

void mix_channels(const ImageShape& shape, const std::vector<Mix>& mixes, const Routines& routines) {
  const int64_t pieces = pieces_per_image(shape);
  for_each_piece(shape, [&](int64_t piece, int64_t first, int64_t count) {
    const int64_t row = piece / pieces * shape.channels;
    for (Mix mix : mixes) {
      for (int i = 0; i < mix.operands.count; ++i) mix.scales[i] += row;
      mix.shift += row;
      routines.mix(mix, first, count, shape.channels);
    }
  });
}

}  // namespace lanner::kernels
