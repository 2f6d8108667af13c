#include <vector>

#include "lanner/kernels/fused.h"
#include "lanner/memory/pool.h"

namespace lanner::kernels {
namespace {

/// [taps, channels]
void pack_taps(const Convolution& conv, float* into) {
  for (int64_t c = 0; c < conv.out_channels; ++c) {
    const float scale = conv.scale != nullptr ? conv.scale[c] : 1;
    for (int64_t tap = 0; tap < conv.depth(); ++tap)
      into[tap * conv.out_channels + c] = conv.weight[c * conv.depth() + tap] * scale;
  }
}

/// The image that a pass writes, cut into bands of rows and blocks of channels. Each band has a row of sums.
class DepthwisePass {
 public:
  /// A written pixel lies `step` staged ones from the next.
  DepthwisePass(const Convolution& conv, const ImageShape& written, int64_t step, int64_t sum_rows)
      : conv_(conv),
        written_(written),
        step_(step),
        columns_((round_up(written.width, depthwise_run) - 1) * step + conv.kernel),
        // An even number, so that every band has the same phase at stride 2.
        rows_(round_up(divide_up(written.height, divide_up(written.height, 16 / step)), 2)),
        bands_(written.batch * divide_up(written.height, rows_)),
        sum_floats_(sum_rows * written.channels),
        sums_(scratch(bands_ * sum_floats_)) {}

  /// Calls work(band, its sums) for each, with the pixels of `image` that it needs staged `spacing` apart.
  void run(const LazyImage& image, const ImageShape& shape, int64_t spacing, const auto& work) const {
    const int64_t channels = written_.channels;
    const Scratch own = scratch(conv_.packed != nullptr ? 0 : conv_.depth() * channels);
    if (conv_.packed == nullptr) pack_taps(conv_, own.get());
    const int64_t pad = conv_.kernel / 2;
    const int64_t blocks = divide_up(channels, depthwise_block);
    const int64_t row_stride = columns_ * depthwise_block;
    run_tasks(bands_ * blocks, ((rows_ - 1) * step_ + conv_.kernel) * row_stride, [&](int64_t task, float* staged) {
      const int64_t band = task / blocks;
      const int64_t picture = band / (bands_ / written_.batch);
      const int64_t top = band % (bands_ / written_.batch) * rows_;
      const int64_t rows = std::min(rows_, written_.height - top);
      const int64_t first = task % blocks * depthwise_block;
      const int64_t count = std::min(depthwise_block, channels - first);
      stage_window(*conv_.simd, image, shape,
                   {picture, top * step_ - pad, -pad, (rows - 1) * step_ + conv_.kernel, columns_, first, count,
                    depthwise_block, spacing},
                   staged);
      work(DepthwiseBand{staged,
                         row_stride,
                         conv_.packed != nullptr ? conv_.packed : own.get(),
                         conv_.kernel,
                         conv_.stride,
                         {written_.offset(picture, top, 0), written_.width, channels, first, count},
                         rows},
           sums_.get() + band * sum_floats_);
    });
  }

  NormSums sums() const { return sum_of_rows(sums_.get(), bands_, sum_floats_, sum_floats_); }

 private:
  const Convolution& conv_;
  ImageShape written_;
  int64_t step_, columns_, rows_, bands_, sum_floats_;
  Scratch sums_;
};

void depthwise_forward(const Convolution& conv, const LazyImage& input, const Epilogue& epilogue, float* output,
                       NormSums* sums) {
  const DepthwisePass pass(conv, conv.output(), conv.stride, 2);
  pass.run(input, conv.input, 1,
           [&](const DepthwiseBand& band, float* own) { conv.simd->depthwise_forward(band, epilogue, output, own); });
  if (sums != nullptr) *sums = pass.sums();
}

NormSums depthwise_backward(const Convolution& conv, const LazyImage& input, const LazyImage& output_gradient,
                            float* weight_gradient, float* input_gradient) {
  const int64_t channels = conv.out_channels;
  const Scratch unwanted = scratch(input_gradient != nullptr ? 0 : conv.input.pixels() * channels);
  const DepthwisePass pass(conv, conv.input, 1, 2 + conv.depth());
  pass.run(output_gradient, conv.output(), conv.stride, [&](const DepthwiseBand& band, float* own) {
    conv.simd->depthwise_backward(band, input, input_gradient != nullptr ? input_gradient : unwanted.get(), own);
  });
  NormSums sums = pass.sums();
  for (int64_t c = 0; c < channels; ++c) {
    const float scale = conv.scale != nullptr ? conv.scale[c] : 1;
    for (int64_t tap = 0; tap < conv.depth(); ++tap)
      weight_gradient[c * conv.depth() + tap] += static_cast<float>(sums[(2 + tap) * channels + c]) * scale;
  }
  sums.resize(2 * channels);
  return sums;
}

}  // namespace

const FusedAlgorithm fused_depthwise{depthwise_forward, depthwise_backward};

// One pass gives both gradients. Asked for one, it makes the other from whatever image of that size is at hand.
const ConvAlgorithm depthwise_algorithm{
    [](const Convolution& conv, const float* input, const Epilogue& epilogue, float* output) {
      depthwise_forward(conv, {input}, epilogue, output, nullptr);
    },
    [](const Convolution& conv, const float* output_gradient, float* input_gradient) {
      std::vector<float> unwanted(conv.out_channels * conv.depth());
      depthwise_backward(conv, {input_gradient}, {output_gradient}, unwanted.data(), input_gradient);
    },
    [](const Convolution& conv, const float* input, const float* output_gradient, float* weight_gradient) {
      depthwise_backward(conv, {input}, {output_gradient}, weight_gradient, nullptr);
    },
    {"kernel::depthwise forward", "kernel::depthwise input gradient", "kernel::depthwise weight gradient"},
    1,
    [](const Convolution& conv) { return conv.out_channels * conv.depth(); },
    pack_taps};

}  // namespace lanner::kernels
