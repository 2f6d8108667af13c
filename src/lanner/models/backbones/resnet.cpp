#include "lanner/models/backbones/resnet.h"

#include <fmt/format.h>

#include <array>

#include "lanner/models/layers/layers.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/gradient.h"

namespace lanner {

namespace {

/// Tensors are named as in an ImageNet checkpoint, after this.
constexpr std::string_view resnet_prefix = "backbone.body.";

class ResNet final : public Backbone {
 public:
  ResNet(Parameters& store, int depth, Norm norm, size_t frozen_stages, const Conventions& conventions);

  PixelScaling scaling() const override { return scaling_; }
  const std::vector<FeatureLevel>& levels() const override { return levels_; }
  std::vector<Tensor> features(const ImageBatch& images, const Execution& execution, int64_t norm_group) const override;

 private:
  struct Block {
    std::vector<NormedConv> path;
    std::optional<NormedConv> shortcut;

    Tensor operator()(const Tensor& input, Kernels kernels) const;
  };

  Tensor run_stage(size_t index, const Tensor& input, const Execution& execution) const;

  PixelScaling scaling_;
  NormedConv stem_;
  std::vector<std::vector<Block>> stages_;
  std::vector<FeatureLevel> levels_;
  size_t frozen_stages_;
};

ResNet::ResNet(Parameters& store, int depth, Norm norm, size_t frozen_stages, const Conventions& conventions)
    : scaling_{.mean = conventions.mean, .deviation = conventions.deviation, .bgr = conventions.bgr},
      stem_(store, {.conv_name = fmt::format("{}conv1", resnet_prefix),
                    .norm_name = fmt::format("{}bn1", resnet_prefix),
                    .in = 3,
                    .out = 64,
                    .kernel = 7,
                    .stride = 2,
                    .norm = norm,
                    .trained = frozen_stages == 0,
                    .epsilon = conventions.norm_epsilon}),
      frozen_stages_(frozen_stages) {
  const bool bottleneck = depth > 18;
  const auto lengths = bottleneck ? std::array{3, 4, depth == 50 ? 6 : 23, 3} : std::array{2, 2, 2, 2};
  int64_t in = 64;
  for (size_t stage = 0; stage < lengths.size(); ++stage) {
    const int64_t width = int64_t{64} << stage;
    const int64_t out = bottleneck ? 4 * width : width;
    const bool trained = stage >= frozen_stages_;
    auto& blocks = stages_.emplace_back();
    for (int index = 0; index < lengths[stage]; ++index, in = out) {
      const std::string name = fmt::format("{}layer{}.{}.", resnet_prefix, stage + 1, index);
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
    levels_.push_back({out, 4 << stage, !trained});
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

std::vector<Tensor> ResNet::features(const ImageBatch& images, const Execution& execution,
                                     int64_t /*norm_group*/) const {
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

}  // namespace

ResNetOptions usual_resnet(int depth, const ModelDescription& description) {
  const bool pretrained = description.norm == Norm::frozen;
  return {depth, description.norm, pretrained ? 1U : 0U, description.conventions};
}

std::unique_ptr<Backbone> make_resnet(Parameters& store, const ResNetOptions& options) {
  return std::make_unique<ResNet>(store, options.depth, options.norm, options.frozen_stages, options.conventions);
}

ModelSpec resnet_model(std::string name, std::string summary, int depth, Task task, decltype(ModelSpec::build) build) {
  const bool lite = depth == 18;
  const int lite_side = has_masks(task) ? 416 : 512;
  constexpr PublishedFile resnet18{"model.safetensors",
                                   "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
                                   "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"};
  constexpr PublishedFile resnet50{"model.safetensors",
                                   "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
                                   "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"};
  constexpr PublishedFile resnet101{.name = "model.safetensors", .repository = "timm/resnet101.a1_in1k"};
  const PublishedFile& file = lite ? resnet18 : depth == 50 ? resnet50 : resnet101;
  return {.name = std::move(name),
          .summary = std::move(summary),
          .task = task,
          .suits_a_cpu = lite,
          .size = lite ? SizeRule{lite_side, lite_side} : SizeRule{800, 1333},
          .weights = {{"imagenet", "ImageNet", file.repository, "Apache-2.0", file, OptimizerKind::adamw, true}},
          .recipe = {.batch = lite ? 4 : 8},
          .optimizer = {.adamw = {.rate = lite ? 1e-3 : 2e-4}},
          .build = build};
}

std::string resnet_suffix(const WeightsSource& source) {
  return source.has(fmt::format("{}layer3.22.conv1.weight", resnet_prefix)) ? "-r101" : "-r50";
}

KeyScheme resnet_classifier_scheme() {
  return {.name = "timm",
          .markers = {"conv1.weight", "layer1.0.conv1.weight"},
          .renames = {{"^", fmt::format("^{}", resnet_prefix)}},
          .assumptions = {{"layer4.0.downsample.0.stride", "strides", {2, 2}}},
          .spares = {"fc."},
          .backbone_prefix = std::string(resnet_prefix)};
}

Conventions caffe_conventions(std::array<float, 3> mean) {
  for (float& value : mean) value /= 255;
  return {.bgr = true, .mean = mean, .deviation = {1 / 255.0F, 1 / 255.0F, 1 / 255.0F}, .stride_in_1x1 = true};
}

KeyScheme detectron2_resnet_scheme(std::string name, int first_level) {
  constexpr std::array mean{103.53F, 116.28F, 123.675F};
  KeyScheme scheme{
      .name = std::move(name),
      .markers = {"backbone.bottom_up.stem.conv1.weight", fmt::format("backbone.fpn_lateral{}.weight", first_level)},
      .renames = {{"bottom_up.stem.", "body."},
                  {"bottom_up.", "body."},
                  {"shortcut.norm.", "downsample.1."},
                  {"shortcut.", "downsample.0."},
                  {"top_block.", "fpn.extra_blocks."}},
      .conventions = caffe_conventions(mean),
      .sizing = Sizing::rounded,
      .assumptions = {{"pixel_mean", "pixel normalisation", {mean.begin(), mean.end()}},
                      {"pixel_std", "pixel normalisation", {1, 1, 1}},
                      {"backbone.bottom_up.res5.0.conv1.stride", "strides", {2, 2}}}};
  scheme.conventions.anchors = AnchorRule::exact;
  scheme.conventions.aligned_rois = true;
  scheme.rename_numbered("body.res{}.", 2, "body.layer{}.", 1, 4);
  scheme.rename_numbered("conv{}.norm.", 1, "bn{}.", 1, 3);
  scheme.rename_numbered("fpn_lateral{}.", first_level, "fpn.inner_blocks.{}.0.", 0, 4);
  scheme.rename_numbered("fpn_output{}.", first_level, "fpn.layer_blocks.{}.0.", 0, 4);
  return scheme;
}

}  // namespace lanner
