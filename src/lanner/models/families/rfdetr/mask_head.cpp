#include "lanner/models/families/rfdetr/mask_head.h"

#include <ATen/ops/gelu.h>
#include <fmt/format.h>

#include "lanner/ops/gradient.h"
#include "lanner/ops/resample.h"

namespace lanner::rfdetr {

MaskHead::MaskHead(Parameters& store, int layers)
    : features_(add_layer(store, "segmentation_head.spatial_features_proj", {width, width, 1, 1})),
      norm_(add_layer_norm(store, "segmentation_head.query_features_block.norm_in", width)),
      expand_(add_layer(store, "segmentation_head.query_features_block.layers.0", {4 * width, width})),
      contract_(add_layer(store, "segmentation_head.query_features_block.layers.2", {width, 4 * width})),
      kernels_(add_layer(store, "segmentation_head.query_features_proj", {width, width})),
      bias_(store.add({.name = "segmentation_head.bias", .shape = {1}, .role = Role::undecayed})) {
  for (int layer = 0; layer < layers; ++layer) {
    const std::string name = fmt::format("segmentation_head.blocks.{}.", layer);
    blocks_.push_back({add_layer(store, name + "dwconv", {width, 1, 3, 3}), add_layer_norm(store, name + "norm", width),
                       add_layer(store, name + "pwconv1", {width, width})});
  }
}

void MaskHead::for_each_map(const Tensor& memory, Size canvas, const Execution& execution,
                            const std::function<void(const Tensor&)>& take) const {
  Tensor map = resize(memory.movedim(-1, 1), bilinear_matrix(memory.size(1), canvas.height / stride),
                      bilinear_matrix(memory.size(2), canvas.width / stride))
                   .movedim(1, -1);
  take(map);
  for (const Block& block : blocks_) {
    const auto run = [&block, execution](const Tensor& input) {
      const Tensor planes = input.to(scalar_type_of(execution.precision)).movedim(-1, 1);
      const Tensor mixed = conv2d(planes, block.depthwise.plain(), 1, execution.kernels).movedim(1, -1);
      const Tensor rows = normalised(mixed, block.norm, 1e-6).reshape({-1, width});
      return input + at::gelu(project(rows, block.pointwise.plain(), execution)).view(input.sizes());
    };
    map = recomputed_if(execution.recompute != Recompute::none, run, map);
    take(map);
  }
}

Tensor MaskHead::logits(const Tensor& states, const Tensor& features, const Execution& execution) const {
  const Tensor rows = states.reshape({-1, width});
  const Tensor hidden = at::gelu(project(normalised(rows, norm_), expand_.plain(), execution));
  const Tensor kernels =
      project_exactly(rows + project(hidden, contract_.plain(), execution), kernels_.plain(), execution);
  // The map's 1x1 convolution is linear, so it is applied to the kernels, which are far fewer than the places.
  const Tensor shifts = kernels.mm(features_.bias->value.unsqueeze(1)) + bias_->value;
  return kernels.mm(features_.weight->value.flatten(1)).view(states.sizes()).bmm(features.movedim(1, 2)) +
         shifts.view({states.size(0), -1, 1});
}

}  // namespace lanner::rfdetr
