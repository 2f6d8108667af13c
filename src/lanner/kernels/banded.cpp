// The fused dense convolutions. Their products read windows where they are staged, and gather none.

#include <numeric>
#include <vector>

#include "lanner/kernels/fused.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// Weights as the right side of a product.
class PackedWeights {
 public:
  PackedWeights(const WeightMatrix& weights, int64_t panel)
      : panel_stride(weights.depth * panel),
        own_(scratch(weights.packed != nullptr ? 0 : round_up(weights.columns, panel) * weights.depth)) {
    if (weights.packed == nullptr) pack_panels(weights, panel, own_.get());
    data = weights.packed != nullptr ? weights.packed : own_.get();
  }

  const float* data = nullptr;
  int64_t panel_stride;

 private:
  Scratch own_;
};

Epilogue epilogue_at(Epilogue epilogue, int64_t offset) {
  if (epilogue.residual != nullptr) epilogue.residual += offset;
  return epilogue;
}

/// So many values of an image from `first` on, as far as it has them. The image may be null.
Upcoming part_of(const float* image, const ImageShape& shape, int64_t first, int64_t count) {
  count = std::min(count, shape.pixels() * shape.channels - first);
  return image != nullptr && count > 0 ? Upcoming{image + first, count} : Upcoming{};
}

/// Multiplies, while two such parts are fetched. A band would otherwise wait for memory half of the time.
void multiply_fetching(const SimdKernels& simd, Product product, Upcoming one, Upcoming other = {}) {
  product.upcoming[0] = one;
  product.upcoming[1] = other;
  simd.multiply(product);
}

/// A row of sums for each band.
class BandSums {
 public:
  BandSums(const SimdKernels& simd, int64_t bands, int64_t channels)
      : simd_(simd), bands_(bands), channels_(channels), rows_(scratch(bands * 2 * channels)) {}

  /// For the band's pixels of `results`, which it gates if `of` has a ReLU.
  void take(int64_t band, float* results, const LazyImage& of, int64_t offset, int64_t pixels) const {
    float* sums = rows_.get() + band * 2 * channels_;
    std::fill_n(sums, 2 * channels_, 0.0F);
    simd_.add_gated_sums(results, of, {offset, pixels, channels_, 0, channels_}, results, sums);
  }
  NormSums totals() const { return sum_of_rows(rows_.get(), bands_, 2 * channels_, 2 * channels_); }

 private:
  const SimdKernels& simd_;
  int64_t bands_, channels_;
  Scratch rows_;
};

/// Runs work(band, whether it is its task's first, the task's sums, scratch) over all bands. Those sums are the
/// weights' gradient as [depth, out], which is then added to `gradient`.
void add_over_bands(const Convolution& conv, int64_t bands, int64_t scratch_floats, float* gradient, const auto& work) {
  constexpr int64_t most_slices = 16;
  constexpr int64_t least_pixels = 128;  // fewer would cost less than adding up their sums
  constexpr int64_t side = 32;
  const int64_t outs = conv.out_channels;
  const int64_t depth = conv.depth();
  const int64_t slices = std::min({bands, most_slices, divide_up(conv.output().pixels(), least_pixels)});
  const Scratch partial = scratch(slices * depth * outs);
  run_tasks(slices, scratch_floats, [&](int64_t slice, float* memory) {
    const int64_t first = bands * slice / slices;
    for (int64_t band = first; band < bands * (slice + 1) / slices; ++band)
      work(band, band == first, partial.get() + slice * depth * outs, memory);
  });
  run_tasks(divide_up(depth, side), side * outs, [&](int64_t index, float* turned) {
    const int64_t rows = std::min(side, depth - index * side);
    float* sums = partial.get() + index * side * outs;
    for (int64_t slice = 1; slice < slices; ++slice) {
      const float* more = sums + slice * depth * outs;
      for (int64_t i = 0; i < rows * outs; ++i) sums[i] += more[i];
    }
    conv.simd->transpose(sums, outs, rows, outs, turned, side);
    for (int64_t out = 0; out < outs; ++out) {
      for (int64_t i = 0; i < rows; ++i) gradient[out * depth + index * side + i] += turned[out * side + i];
    }
  });
}

/// Pixels in a band of a 1x1 convolution.
int64_t pointwise_band(const Convolution& conv) { return conv.input.pixels() > 4096 ? 128 : 64; }
/// Between staged pixels: an odd number of cache lines, so that a column uses every cache set.
int64_t pointwise_stride(const Convolution& conv) { return conv.input.channels + 16; }

void pointwise_forward(const Convolution& conv, const LazyImage& input, const Epilogue& epilogue, float* output,
                       NormSums* sums) {
  const SimdKernels& simd = *conv.simd;
  const int64_t ins = conv.input.channels, outs = conv.out_channels;
  const int64_t size = pointwise_band(conv), stride = pointwise_stride(conv);
  const int64_t bands = divide_up(conv.input.pixels(), size);
  const PackedWeights weights(forward_weights(conv), simd.panel);
  const BandSums partial(simd, bands, outs);
  run_tasks(bands, size * stride, [&](int64_t band, float* staged) {
    const int64_t first = band * size;
    const int64_t pixels = std::min(size, conv.input.pixels() - first);
    simd.stage(input, {first * ins, pixels, ins, 0, ins}, {staged, simd.panel, stride});
    multiply_fetching(simd,
                      {staged, stride, 1, weights.data, weights.panel_stride, output + first * outs, outs, pixels, outs,
                       ins, false, epilogue_at(epilogue, first * outs)},
                      part_of(input.values, conv.input, (first + size) * ins, size * ins),
                      part_of(output, conv.output(), (first + size) * outs, size * outs));
    if (sums != nullptr) partial.take(band, output, {output}, first * outs, pixels);
  });
  if (sums != nullptr) *sums = partial.totals();
}

NormSums pointwise_backward(const Convolution& conv, const LazyImage& input, const LazyImage& output_gradient,
                            float* weight_gradient, float* input_gradient) {
  const SimdKernels& simd = *conv.simd;
  const int64_t panel = simd.panel;
  const int64_t ins = conv.input.channels, outs = conv.out_channels;
  const int64_t size = pointwise_band(conv), stride = pointwise_stride(conv);
  const int64_t bands = divide_up(conv.input.pixels(), size);
  const int64_t panel_stride = (size + 1) * panel;
  std::vector<int64_t> panels;
  for (int64_t out = 0; out < outs; out += panel) panels.push_back(out / panel * panel_stride);
  const PackedWeights weights(backward_weights(conv, std::array<int64_t, 1>{}), panel);
  const BandSums partial(simd, bands, ins);
  const bool is_normed = input.scale != nullptr;
  const auto work = [&](int64_t band, bool is_first, float* sums, float* staged) {
    float* gradient = staged + size * stride;
    const int64_t first = band * size;
    const int64_t pixels = std::min(size, conv.input.pixels() - first);
    simd.stage(output_gradient, {first * outs, pixels, outs, 0, outs}, {gradient, panel_stride, panel});
    simd.stage(input, {first * ins, pixels, ins, 0, ins}, {staged, panel, stride});
    multiply_fetching(simd, {staged, 1, stride, gradient, panel_stride, sums, outs, ins, outs, pixels, !is_first},
                      part_of(input.values, conv.input, (first + size) * ins, size * ins),
                      part_of(input_gradient, conv.input, first * ins, size * ins));
    if (input_gradient == nullptr) return;
    const auto next = [&](const float* image) {
      return part_of(image, conv.output(), (first + size) * outs, size * outs);
    };
    multiply_fetching(simd,
                      {gradient,
                       panel,
                       1,
                       weights.data,
                       weights.panel_stride,
                       input_gradient + first * ins,
                       ins,
                       pixels,
                       ins,
                       panel,
                       false,
                       {},
                       panels.data(),
                       std::ssize(panels)},
                      next(output_gradient.values), next(output_gradient.others));
    if (is_normed) partial.take(band, input_gradient, input, first * ins, pixels);
  };
  add_over_bands(conv, bands, size * stride + std::ssize(panels) * panel_stride, weight_gradient, work);
  return is_normed ? partial.totals() : NormSums();
}

/// A convolution's output, cut into bands of rows whose input stays in a core's own cache.
struct RowBands {
  const Convolution& conv;
  ImageShape output = conv.output();
  int64_t pad = conv.kernel / 2;
  int64_t columns = conv.input.width + 2 * pad;
  int64_t row_floats = columns * conv.input.channels;
  int64_t rows = std::clamp<int64_t>(32'768 / std::max(conv.stride * row_floats, output.width* output.channels), 2, 8);
  int64_t per_image = divide_up(output.height, rows);

  int64_t count() const { return output.batch * per_image; }
  int64_t image_of(int64_t band) const { return band / per_image; }
  int64_t top_of(int64_t band) const { return band % per_image * rows; }
  int64_t rows_of(int64_t band) const { return std::min(rows, output.height - top_of(band)); }
  int64_t input_floats() const { return round_up(((rows - 1) * conv.stride + conv.kernel) * row_floats, 16); }

  Upcoming output_row(const float* image, int64_t number, int64_t y) const {
    return part_of(image, output, output.offset(number, y, 0), output.width * output.channels);
  }
  Upcoming input_for(const float* image, int64_t number, int64_t y) const {
    return part_of(image, conv.input, conv.input.offset(number, y * conv.stride, 0),
                   conv.stride * conv.input.width * conv.input.channels);
  }

  void stage_input(const LazyImage& input, int64_t band, float* into) const {
    stage_window(*conv.simd, input, conv.input,
                 {image_of(band), top_of(band) * conv.stride - pad, -pad,
                  (rows_of(band) - 1) * conv.stride + conv.kernel, columns, 0, conv.input.channels},
                 into);
  }
};

void banded_forward(const Convolution& conv, const LazyImage& input, const Epilogue& epilogue, float* output,
                    NormSums* sums) {
  const RowBands bands{conv};
  const int64_t ins = conv.input.channels, outs = conv.out_channels;
  const PackedWeights weights(forward_weights(conv), conv.simd->panel);
  const BandSums partial(*conv.simd, bands.count(), outs);
  std::vector<int64_t> lines;
  for (int64_t y = 0; y < conv.kernel; ++y) lines.push_back(y * bands.row_floats);
  run_tasks(bands.count(), bands.input_floats(), [&](int64_t band, float* staged) {
    bands.stage_input(input, band, staged);
    const int64_t first = bands.output.offset(bands.image_of(band), bands.top_of(band), 0);
    for (int64_t y = 0; y < bands.rows_of(band); ++y) {
      const int64_t offset = first + y * bands.output.width * outs;
      const int64_t later = bands.top_of(band) + bands.rows + y;
      multiply_fetching(*conv.simd,
                        {staged + y * conv.stride * bands.row_floats, conv.stride * ins, 1, weights.data,
                         weights.panel_stride, output + offset, outs, bands.output.width, outs, conv.kernel * ins,
                         false, epilogue_at(epilogue, offset), lines.data(), conv.kernel},
                        bands.input_for(input.values, bands.image_of(band), later),
                        bands.output_row(output, bands.image_of(band), bands.top_of(band) + y + 1));
    }
    if (sums != nullptr) partial.take(band, output, {output}, first, bands.rows_of(band) * bands.output.width);
  });
  if (sums != nullptr) *sums = partial.totals();
}

/// The input pixels of one phase along each axis, as a product with the staged gradient.
struct PhaseProduct {
  int64_t top, left, pixels;
  PackedWeights weights;
  std::vector<int64_t> offsets;  ///< of each tap's panels
};

NormSums banded_backward(const Convolution& conv, const LazyImage& input, const LazyImage& output_gradient,
                         float* weight_gradient, float* input_gradient) {
  const SimdKernels& simd = *conv.simd;
  const RowBands bands{conv};
  const int64_t panel = simd.panel, stride = conv.stride;
  const int64_t ins = conv.input.channels, outs = conv.out_channels;
  // The gradient is staged as [panels, rows, columns, panel], with the border that the input's gradient reads.
  const int64_t before = input_gradient != nullptr ? bands.pad / stride : 0;
  const int64_t after = input_gradient != nullptr ? divide_up(bands.pad, stride) : 0;
  const int64_t columns = before + bands.output.width + after;
  const int64_t panel_stride = (before + bands.rows + after) * columns * panel;
  std::vector<PhaseProduct> phases;
  for (int64_t phase = 0; input_gradient != nullptr && phase < stride * stride; ++phase) {
    const Phase down = phase_of(conv, phase / stride, conv.input.height);
    const Phase across = phase_of(conv, phase % stride, conv.input.width);
    std::vector<int64_t> taps, offsets;
    for (int64_t y = 0; y < std::ssize(down.taps); ++y) {
      for (int64_t x = 0; x < std::ssize(across.taps); ++x) {
        taps.push_back(down.taps[y] * conv.kernel + across.taps[x]);
        const int64_t pixel = (before + down.first_output + y) * columns + before + across.first_output + x;
        for (int64_t out = 0; out < outs; out += panel) offsets.push_back(out / panel * panel_stride + pixel * panel);
      }
    }
    phases.push_back({phase / stride, phase % stride, across.pixels, {backward_weights(conv, taps), panel}, offsets});
  }
  const BandSums partial(simd, bands.count(), ins);
  const bool is_normed = input.scale != nullptr;
  const auto work = [&](int64_t band, bool is_first, float* sums, float* staged) {
    float* gradient = staged + bands.input_floats();
    const int64_t image = bands.image_of(band), top = bands.top_of(band), rows = bands.rows_of(band);
    bands.stage_input(input, band, staged);
    for (int64_t out = 0; out < outs; out += panel) {
      stage_window(simd, output_gradient, bands.output,
                   {image, top - before, -before, before + rows + after, columns, out, panel},
                   gradient + out / panel * panel_stride);
    }
    const int64_t line = conv.kernel * ins;
    for (int64_t y = 0; y < rows; ++y) {
      const int64_t later = top + bands.rows + y;
      const std::array fetched{bands.output_row(output_gradient.values, image, later),
                               bands.output_row(output_gradient.others, image, later),
                               bands.input_for(input.values, image, later)};
      for (int64_t down = 0; down < conv.kernel; ++down) {
        multiply_fetching(simd,
                          {staged + (y * stride + down) * bands.row_floats, 1, stride * ins,
                           gradient + ((before + y) * columns + before) * panel, panel_stride,
                           sums + down * line * outs, outs, line, outs, bands.output.width, !is_first || y > 0},
                          down < std::ssize(fetched) ? fetched.at(down) : Upcoming{});
      }
    }
    const int64_t end = std::min((top + rows) * stride, conv.input.height);
    for (const PhaseProduct& phase : phases) {
      for (int64_t y = top * stride + phase.top; y < end; y += stride) {
        const int64_t row_floats = conv.input.width * ins;
        multiply_fetching(simd,
                          {gradient + (y / stride - top) * columns * panel,
                           panel,
                           1,
                           phase.weights.data,
                           phase.weights.panel_stride,
                           input_gradient + conv.input.offset(image, y, phase.left),
                           stride * ins,
                           phase.pixels,
                           ins,
                           panel,
                           false,
                           {},
                           phase.offsets.data(),
                           std::ssize(phase.offsets)},
                          part_of(phase.left == 0 ? input_gradient : nullptr, conv.input,
                                  conv.input.offset(image, y + stride, 0), row_floats));
      }
    }
    if (is_normed) {
      partial.take(band, input_gradient, input, conv.input.offset(image, top * stride, 0),
                   (end - top * stride) * conv.input.width);
    }
  };
  add_over_bands(conv, bands.count(), bands.input_floats() + outs / panel * panel_stride, weight_gradient, work);
  return is_normed ? partial.totals() : NormSums();
}

}  // namespace

const FusedAlgorithm fused_pointwise{pointwise_forward, pointwise_backward};
const FusedAlgorithm fused_banded{banded_forward, banded_backward};

}  // namespace lanner::kernels
