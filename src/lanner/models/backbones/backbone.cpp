#include "lanner/models/backbones/backbone.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <fmt/format.h>

#include <cmath>

namespace lanner {

std::array<float, 3> padding_rgb(const PixelScaling& scaling) {
  std::array<float, 3> colour{};
  for (size_t i = 0; i < 3; ++i)
    colour[scaling.bgr ? 2 - i : i] = scaling.mean[i] + scaling.padding * scaling.deviation[i];
  return colour;
}

Tensor scaled_pixels(const ImageBatch& images, const PixelScaling& scaling, Kernels kernels) {
  const Tensor pixels = scaling.bgr ? images.pixels.flip(3) : images.pixels;
  const auto on_device = [&](const std::array<float, 3>& values) {
    return upload(std::vector(values.begin(), values.end()), pixels.device());
  };
  const Tensor mean = on_device(scaling.mean);
  const Tensor deviation = on_device(scaling.deviation);
  const auto covered = [&](int64_t axis, int64_t side) {
    return at::arange(side, mean.options()).lt(images.extents.narrow(1, axis, 1)).to(at::kFloat).unsqueeze(2);
  };
  if (kernels == Kernels::reference || pixels.is_floating_point() || !pixels.is_cpu()) {
    const auto by_channel = [](const Tensor& values) { return values.view({1, 3, 1, 1}); };
    Tensor image =
        pixels.movedim(3, 1) * by_channel(1 / (255 * deviation)) - by_channel(mean / deviation + scaling.padding);
    image =
        image * covered(0, pixels.size(2)).view({-1, 1, 1, pixels.size(2)}) * covered(1, pixels.size(1)).unsqueeze(1);
    if (scaling.padding != 0) image = image + scaling.padding;
    return kernels == Kernels::reference && image.is_cpu() ? image.contiguous() : image;
  }
  // Whole lines of W x 3 values at a time: a last dimension of 3 would not vectorise.
  const Tensor columns = covered(0, pixels.size(2));
  const auto along_line = [&](const Tensor& values) { return (columns * values).flatten(1).unsqueeze(1); };
  const Tensor lines = pixels.flatten(2).to(at::kFloat);
  lines.mul_(along_line(1 / (255 * deviation)))
      .sub_(along_line(mean / deviation + scaling.padding))
      .mul_(covered(1, pixels.size(1)));
  if (scaling.padding != 0) lines.add_(scaling.padding);
  return lines.view(pixels.sizes()).movedim(3, 1);
}

Fpn::Fpn(Parameters& store, std::unique_ptr<Backbone> backbone, int first_level, int64_t channels)
    : backbone_(std::move(backbone)), first_level_(first_level) {
  const auto add = [&](std::vector<Layer>& layers, const char* kind, int64_t in, int64_t kernel) {
    layers.push_back(add_layer(store, fmt::format("backbone.fpn.{}_blocks.{}.0", kind, layers.size()),
                               {channels, in, kernel, kernel},
                               1 / std::sqrt(static_cast<double>(in * kernel * kernel))));
  };
  for (const FeatureLevel& level : backbone_->levels()) {
    if (level.stride < 1 << first_level) continue;
    add(laterals_, "inner", level.channels, 1);
    add(outputs_, "layer", channels, 3);
  }
}

Pyramid Fpn::operator()(const ImageBatch& images, const Execution& execution) const {
  const Kernels kernels = execution.kernels;
  std::vector<Tensor> stages = backbone_->features(images, execution, 0);
  Pyramid pyramid{std::vector<Tensor>(laterals_.size()), first_level_};
  Tensor sum;
  for (size_t level = laterals_.size(); level-- > 0; stages.pop_back()) {
    Fused lateral = laterals_[level].plain();
    if (sum.defined()) lateral.residual = at::upsample_nearest2d(sum, stages.back().sizes().slice(2));
    sum = conv2d(stages.back(), std::exchange(lateral, {}), 1, kernels);
    pyramid.levels[level] = conv2d(sum, outputs_[level].plain(), 1, kernels);
  }
  return pyramid;
}

std::vector<Tensor> with_level_6(const Pyramid& pyramid) {
  std::vector<Tensor> levels = pyramid.levels;
  levels.push_back(levels.back().slice(2, 0, std::nullopt, 2).slice(3, 0, std::nullopt, 2));
  return levels;
}

}  // namespace lanner
