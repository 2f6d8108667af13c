#include "lanner/models/layers/fpn.h"

#include <ATen/ops/upsample_nearest2d.h>
#include <fmt/format.h>

#include <cmath>

namespace lanner {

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
