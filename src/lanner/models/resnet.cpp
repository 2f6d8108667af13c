#include "lanner/models/resnet.h"

#include <fmt/format.h>

#include <array>

#include "lanner/ops/gradient.h"

namespace lanner {

ResNet::ResNet(Parameters& store, int depth, Norm norm, const Conventions& conventions)
    : scaling_{.mean = conventions.mean, .deviation = conventions.deviation, .bgr = conventions.bgr},
      stem_(store, {.conv_name = fmt::format("{}conv1", prefix),
                    .norm_name = fmt::format("{}bn1", prefix),
                    .in = 3,
                    .out = 64,
                    .kernel = 7,
                    .stride = 2,
                    .norm = norm,
                    .trained = norm != Norm::frozen,
                    .epsilon = conventions.norm_epsilon}),
      frozen_stages_(norm == Norm::frozen ? 1 : 0) {
  const bool bottleneck = depth > 18;
  const auto lengths = bottleneck ? std::array{3, 4, depth == 50 ? 6 : 23, 3} : std::array{2, 2, 2, 2};
  int64_t in = 64;
  for (size_t stage = 0; stage < lengths.size(); ++stage) {
    const int64_t width = int64_t{64} << stage;
    const int64_t out = bottleneck ? 4 * width : width;
    const bool trained = stage >= frozen_stages_;
    auto& blocks = stages_.emplace_back();
    for (int index = 0; index < lengths[stage]; ++index, in = out) {
      const std::string name = fmt::format("{}layer{}.{}.", prefix, stage + 1, index);
      const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
      Block& block = blocks.emplace_back();
      const auto unit = [&](const std::string& conv, const std::string& own_norm, int64_t from, int64_t to,
                            int64_t kernel, int64_t step, double gain) {
        NormedConvOptions options{name + conv, name + own_norm, from, to, kernel, step, norm, trained, gain};
        options.epsilon = conventions.norm_epsilon;
        return NormedConv(store, options);
      };
      const auto append = [&](int64_t from, int64_t to, int64_t kernel, int64_t step, double gain) {
        const std::string number = std::to_string(block.path.size() + 1);
        block.path.push_back(unit("conv" + number, "bn" + number, from, to, kernel, step, gain));
      };
      // From scratch, a block starts close to the identity.
      constexpr double last_gain = 0.2;
      const bool halves_first = bottleneck && conventions.stride_in_1x1;
      if (bottleneck) append(in, width, 1, halves_first ? stride : 1, 1);
      append(bottleneck ? width : in, width, 3, halves_first ? 1 : stride, 1);
      append(width, out, bottleneck ? 1 : 3, 1, last_gain);
      if (stride != 1 || in != out) block.shortcut = unit("downsample.0", "downsample.1", in, out, 1, stride, 1);
    }
    channels_.push_back(out);
  }
}

Tensor ResNet::Block::operator()(const Tensor& input, Kernels kernels) const {
  Tensor x = input;
  for (const NormedConv& conv : std::span(path).first(path.size() - 1)) x = conv(x, true, kernels);
  return path.back()(x, true, kernels, shortcut ? (*shortcut)(input, false, kernels) : input);
}

Tensor ResNet::run_stage(size_t index, const Tensor& input, const Execution& execution) const {
  const Recompute recompute = index < frozen_stages_ ? Recompute::none : execution.recompute;
  const bool by_block = recompute >= (index < 2 ? Recompute::early : Recompute::blocks);
  // Two blocks at a time cost the same as one, and keep half as much until the heads, where memory peaks, are done.
  const size_t together = by_block && recompute != Recompute::stages ? 2 : 1;
  const auto stage = [blocks = std::span(stages_[index]), by_block, together, kernels = execution.kernels](Tensor x) {
    for (size_t first = 0; first < blocks.size(); first += together) {
      const auto run = [some = blocks.subspan(first, std::min(together, blocks.size() - first)), kernels](Tensor y) {
        for (const Block& block : some) y = block(y, kernels);
        return y;
      };
      x = recomputed_if(by_block, run, x);
    }
    return x;
  };
  return recomputed_if(recompute == Recompute::stages, stage, input);
}

std::vector<Tensor> ResNet::operator()(const ImageBatch& images, const Execution& execution) const {
  const auto stem = [this, kernels = execution.kernels](const Tensor& pixels) {
    return max_pool(stem_(pixels, true, kernels), kernels);
  };
  const bool keep_stem = frozen_stages_ > 0 || execution.recompute == Recompute::none;
  Tensor x = recomputed_if(!keep_stem, stem,
                           scaled_pixels(images, scaling_, execution.kernels).to(scalar_type_of(execution.precision)));
  std::vector<Tensor> outputs;
  for (size_t stage = 0; stage < stages_.size(); ++stage) outputs.push_back(x = run_stage(stage, x, execution));
  return outputs;
}

}  // namespace lanner
