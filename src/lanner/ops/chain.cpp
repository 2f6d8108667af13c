#include "lanner/ops/chain.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>

#include "lanner/kernels/chain.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

using HostLinks = std::vector<kernels::NormedChain::Link>;

/// For so many images. Empty if the kernels cannot take them all.
HostLinks host_links(const Tensor& input, const std::vector<ChainLink>& links, int64_t images) {
  HostLinks own;
  kernels::ImageShape shape = shape_of(input);
  shape.batch = images;
  for (const auto& [weight, stride, norm, relu] : links) {
    kernels::Convolution conv = convolution_of(shape, weight, stride);
    if (!weight.grad().defined() || !weight.is_contiguous(at::MemoryFormat::ChannelsLast) ||
        kernels::NormedChain::algorithm_for(conv, !own.empty() || input.requires_grad()) == nullptr)
      return {};
    conv.weight = floats_of(weight);
    own.push_back({conv, floats_of(norm.gain), floats_of(norm.shift), relu, floats_of(weight.grad()),
                   floats_of(norm.gain.grad()), floats_of(norm.shift.grad()), floats_of(norm.mean_sum),
                   floats_of(norm.variance_sum)});
    shape = conv.output();
  }
  return own;
}

Tensor host_chain(const Tensor& input, const std::vector<ChainLink>& links, bool adds_input,
                  const BatchNormOptions& options) {
  const Tensor x = dense(input);
  const HostLinks whole = host_links(input, links, x.size(0));
  const Tensor output = empty_image(whole.back().conv.output());
  double flops = 0;
  for (const auto& link : whole)
    flops += 2 * static_cast<double>(link.conv.output().pixels() * link.conv.out_channels * link.conv.depth());
  const auto chains = std::make_shared<std::vector<kernels::NormedChain>>();
  const auto from = [](const Tensor& images, int64_t first) {
    return images.defined() ? floats_of(images) + first * (images.numel() / images.size(0)) : nullptr;
  };
  const int64_t group = options.group;
  {
    RECORD_FUNCTION("kernel::fused chain forward", std::vector<c10::IValue>{flops});
    for (int64_t first = 0; first < x.size(0); first += group) {
      chains->emplace_back(host_links(input, links, std::min(group, x.size(0) - first)), options.epsilon)
          .forward(from(x, first), adds_input ? from(x, first) : nullptr, from(output, first));
    }
  }
  const bool for_input = wants_gradient(input);
  // The weight stands for all the parameters, so that the backward pass comes here even if the input is frozen.
  return with_backward(output, {input, links[0].weight}, [=](const Tensor& output_gradient) {
    const Tensor gradient = dense(output_gradient);
    const Tensor input_gradient = for_input ? at::empty_like(x) : Tensor();
    {
      RECORD_FUNCTION("kernel::fused chain backward", std::vector<c10::IValue>{2 * flops});
      for (int64_t index = 0; index < std::ssize(*chains); ++index)
        (*chains)[index].backward(from(gradient, index * group), from(input_gradient, index * group));
    }
    if (for_input && adds_input) input_gradient.add_(gradient);
    return std::vector{input_gradient, Tensor()};
  });
}

}  // namespace

Tensor normed_chain(const Tensor& input, const std::vector<ChainLink>& links, bool adds_input,
                    const BatchNormOptions& options, Kernels kernels) {
  if (uses_host_kernels(input, kernels) && !host_links(input, links, 1).empty())
    return host_chain(input, links, adds_input, options);
  Tensor map = input;
  for (ChainLink link : links) {
    link.norm.input = conv2d(map, {.weight = link.weight}, link.stride, kernels);
    map = batch_norm_sum({link.norm}, {options.group, options.epsilon, link.relu}, kernels);
  }
  return adds_input ? map + input : map;
}

}  // namespace lanner
