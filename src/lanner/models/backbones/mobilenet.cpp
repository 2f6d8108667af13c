#include "lanner/models/backbones/mobilenet.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// A universal inverted bottleneck: a depthwise layer, a wider 1x1, another depthwise one, and a narrower 1x1. A kernel
/// of 0 leaves a depthwise layer out.
struct InvertedBottleneck {
  int64_t first_kernel;
  int64_t middle_kernel;
  int64_t expansion;
};

/// Declares one layer after another, and keeps count of their channels.
struct MobileNetLayers {
  Parameters& store;
  int64_t channels = 3;

  void add(ConvChain& chain, const std::string& conv, const std::string& norm, int64_t in, int64_t out, int64_t kernel,
           int64_t stride, bool relu) {
    chain.add({store,
               {.conv_name = "backbone." + conv,
                .norm_name = "backbone." + norm,
                .in = in,
                .out = channels = out,
                .kernel = kernel,
                .stride = stride,
                .deviation = std::sqrt(2.0 / static_cast<double>(in * kernel * kernel))},
               1e-5},
              relu);
  }

  void add_plain(ConvChain& chain, const std::string& block, int64_t out, int64_t kernel, int64_t stride) {
    add(chain, block + ".conv", block + ".bn1", channels, out, kernel, stride, true);
  }

  /// The first block halves the map, and the others add to it.
  std::vector<ConvChain> stage(int number, int64_t width, std::initializer_list<InvertedBottleneck> blocks) {
    std::vector<ConvChain> chains;
    for (const auto& [first_kernel, middle_kernel, expansion] : blocks) {
      const size_t index = chains.size();
      ConvChain& chain = chains.emplace_back(index > 0);
      const auto layer = [&](const char* part, int64_t in, int64_t out, int64_t kernel, int64_t stride, bool relu) {
        const std::string name = fmt::format("blocks.{}.{}.{}", number, index, part);
        add(chain, name + ".conv", name + ".bn", in, out, kernel, stride, relu);
      };
      if (first_kernel > 0) layer("dw_start", 1, channels, first_kernel, 1, false);
      layer("pw_exp", channels, expansion * channels, 1, 1, true);
      if (middle_kernel > 0) layer("dw_mid", 1, channels, middle_kernel, index == 0 ? 2 : 1, true);
      layer("pw_proj", channels, width, 1, 1, false);
    }
    return chains;
  }
};

}  // namespace

MobileNet::MobileNet(Parameters& store, int first_stride) {
  MobileNetLayers layers{store};
  const auto end_level = [&](int stride, std::vector<ConvChain> chains) {
    stages_.push_back(std::move(chains));
    levels_.push_back({layers.channels, stride});
  };
  ConvChain chain;
  layers.add(chain, "conv_stem", "bn1", 3, 32, 3, 2, true);
  layers.add_plain(chain, "blocks.0.0", 32, 3, 2);
  layers.add_plain(chain, "blocks.0.1", 32, 1, 1);
  if (first_stride == 4) end_level(4, {std::exchange(chain, ConvChain())});
  layers.add_plain(chain, "blocks.1.0", 96, 3, 2);
  layers.add_plain(chain, "blocks.1.1", 64, 1, 1);
  end_level(8, {chain});
  end_level(16, layers.stage(2, 96, {{5, 5, 3}, {0, 3, 2}, {0, 3, 2}, {0, 3, 2}, {0, 3, 2}, {3, 0, 4}}));
  end_level(32, layers.stage(3, 128, {{3, 3, 6}, {5, 5, 4}, {0, 5, 4}, {0, 5, 3}, {0, 3, 4}, {0, 3, 4}}));
}

PixelScaling MobileNet::scaling() const {
  const Conventions imagenet;
  return {imagenet.mean, imagenet.deviation};
}

std::vector<Tensor> MobileNet::features(const ImageBatch& images, const Execution& execution,
                                        int64_t norm_group) const {
  const Pass pass{execution.kernels, norm_group, execution.precision};
  Tensor map = scaled_pixels(images, scaling(), execution.kernels).to(scalar_type_of(execution.precision));
  std::vector<Tensor> maps;
  for (const std::vector<ConvChain>& stage : stages_) {
    const Recompute needed = levels_[maps.size()].stride <= 8 ? Recompute::early : Recompute::blocks;
    for (const ConvChain& chain : stage) {
      map = recomputed_if(
          execution.recompute >= needed, [&chain, pass](const Tensor& own) { return chain(own, pass); }, map);
    }
    maps.push_back(map);
  }
  return maps;
}

PublishedWeights mobilenet_weights() {
  return {.name = "imagenet",
          .title = "ImageNet",
          .origin = "timm's",
          .licence = "Apache-2.0",
          .file = {.name = "model.safetensors",
                   .sha256 = "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
                   .repository = "timm/mobilenetv4_conv_small.e2400_r224_in1k",
                   .revision = "331fb803779522b685cf942e15f914fb6741c1eb"},
          .backbone_only = true};
}

KeyScheme mobilenet_scheme() {
  return {.name = "timm",
          .markers = {"conv_stem.weight", "blocks.2.0.dw_start.conv.weight"},
          .renames = {{"^", "^backbone."}},
          .spares = {"blocks.4.0.", "conv_head.", "norm_head.", "classifier."},
          .backbone_prefix = "backbone."};
}

}  // namespace lanner
