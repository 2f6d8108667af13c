#include "lanner/kernels/chain.h"

namespace lanner::kernels {

const FusedAlgorithm* NormedChain::algorithm_for(const Convolution& conv, bool needs_input_gradient) {
  const bool has_whole_input = conv.input.channels % fused_channel_multiple == 0;
  if (conv.out_channels % fused_channel_multiple != 0 || (!has_whole_input && needs_input_gradient)) return nullptr;
  if (conv.is_depthwise) return suits_depthwise(conv) ? &fused_depthwise : nullptr;
  if (conv.kernel > 1) return conv.stride <= conv.kernel ? &fused_banded : nullptr;
  return conv.stride == 1 && has_whole_input ? &fused_pointwise : nullptr;
}

LazyImage NormedChain::input_of(size_t index) const {
  if (index == 0) return {input_};
  const Result& earlier = results_[index - 1];
  return {earlier.values.get(), earlier.scale.data(), earlier.shift.data(), links_[index - 1].relu};
}

void NormedChain::forward(const float* input, const float* residual, float* output) {
  input_ = input;
  for (const Link& link : links_) {
    const ImageShape shape = link.conv.output();
    Result result{scratch(shape.pixels() * shape.channels)};
    NormSums sums;
    algorithm_for(link.conv, false)->forward(link.conv, input_of(results_.size()), {}, result.values.get(), &sums);
    for (int64_t c = 0; c < shape.channels; ++c) {
      const Moments& moments =
          result.moments.emplace_back(sums[c], sums[shape.channels + c], static_cast<double>(shape.pixels()));
      result.scale.push_back(moments.scale(link.gain[c], epsilon_));
      result.shift.push_back(static_cast<float>(link.shift[c] - moments.mean * result.scale.back()));
    }
    results_.push_back(std::move(result));
  }
  const ImageShape shape = links_.back().conv.output();
  const LazyImage last = input_of(links_.size());
  const std::vector<float> ones(shape.channels, 1);
  mix_channels({1, shape.batch * shape.height, shape.width, shape.channels},
               {{{{last.values, residual}, residual != nullptr ? 2 : 1, nullptr},
                 {last.scale, ones.data()},
                 last.shift,
                 last.relu,
                 output}},
               *links_.back().conv.simd);
}

void NormedChain::backward(const float* gradient, float* input_gradient) {
  constexpr int64_t piece = 256;
  const ImageShape last = links_.back().conv.output();
  const int64_t width = 2 * last.channels;
  const int64_t pieces = divide_up(last.pixels(), piece);
  Scratch own = scratch(links_.back().relu ? last.pixels() * last.channels : 0);
  std::vector<float> partial(pieces * width);
  run_ranges(last.pixels(), piece, [&](int64_t first, int64_t end) {
    links_.back().conv.simd->add_gated_sums(gradient, input_of(links_.size()),
                                            {first * last.channels, end - first, last.channels, 0, last.channels},
                                            own.get(), &partial[first / piece * width]);
  });
  if (links_.back().relu) gradient = own.get();
  NormSums sums = sum_of_rows(partial.data(), pieces, width, width);

  for (size_t index = links_.size(); index-- > 0; results_.pop_back()) {
    const Link& link = links_[index];
    const ImageShape& shape = link.conv.input;
    const int64_t channels = link.conv.out_channels;
    const Result& result = results_.back();
    std::vector<float> of_gradient, of_input, constant;
    for (int64_t c = 0; c < channels; ++c) {
      const Moments& moments = result.moments[c];
      const NormGradient factors = moments.gradient(link.gain[c], epsilon_, sums[c], sums[channels + c]);
      of_gradient.push_back(factors.of_gradient);
      of_input.push_back(factors.of_input);
      constant.push_back(factors.constant);
      link.gain_gradient[c] += factors.gain;
      link.shift_gradient[c] += static_cast<float>(sums[c]);
      link.mean_sum[c] += static_cast<float>(moments.mean * static_cast<double>(shape.batch));
      link.variance_sum[c] += static_cast<float>(moments.unbiased_variance() * static_cast<double>(shape.batch));
    }
    Scratch earlier = scratch(index > 0 ? shape.pixels() * shape.channels : 0);
    sums = algorithm_for(link.conv, false)
               ->backward(link.conv, input_of(index),
                          {gradient, of_gradient.data(), constant.data(), false, result.values.get(), of_input.data()},
                          link.weight_gradient, index > 0 ? earlier.get() : input_gradient);
    own = std::move(earlier);
    gradient = own.get();
  }
}

}  // namespace lanner::kernels
