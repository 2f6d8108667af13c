#include "lanner/models/families/rfdetr/mask_losses.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/softplus.h>

#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/sampling.h"

namespace lanner::rfdetr {
namespace {

Tensor dice_loss(const Tensor& shared, const Tensor& found, const Tensor& wanted) {
  return 1 - (2 * shared + 1) / (found + wanted + 1);
}

}  // namespace

PointSample::PointSample(const Tensor& map, const DetrTargets& targets, size_t stage, const Execution& execution)
    : points_(&targets.points.at(stage)),
      execution_(execution),
      labels_(upload(points_->labels, map.device(), {targets.count(), -1})),
      has_mask_(upload(targets.has_mask, map.device())) {
  // Past the middles of the outer cells, a mask keeps their values.
  std::vector<float> places = points_->places;
  for (size_t i = 0; i < places.size(); ++i) {
    const float margin = 0.5F / static_cast<float>(map.size(i % 2 == 0 ? 2 : 1));
    places[i] = std::clamp(places[i], margin, 1 - margin);
  }
  features_ = sample_map(map, upload(places, map.device(), {1, -1, 1, 1, 2}), map.new_ones({1, points_->total(), 1, 1}),
                         execution);
}

Tensor PointSample::costs(const MaskHead& head, const Tensor& states) const {
  const Tensor logits = head.logits(states, features_.narrow(0, 0, points_->count), execution_);
  const Tensor wanted = labels_.narrow(1, 0, points_->count).to(at::kFloat).t();
  const Tensor found = logits.sigmoid();
  const Tensor entropies = (at::softplus(logits).sum(1, true) - logits.mm(wanted)) / points_->count;
  return (entropies + dice_loss(found.mm(wanted), found.sum(1, true), wanted.sum(0))) * has_mask_;
}

std::pair<Tensor, Tensor> PointSample::losses(const MaskHead& head, const Tensor& states, const Tensor& objects) const {
  const Tensor all = head.logits(states, features_, execution_);
  const Tensor certainty = all.detach().narrow(1, 0, points_->candidates()).abs();
  const Tensor least_certain = std::get<1>(certainty.topk(points_->uncertain(), 1, false, false));
  const auto chosen = [&](const Tensor& values) {
    return at::cat({values.gather(1, least_certain), values.slice(1, points_->candidates())}, 1);
  };
  const Tensor logits = chosen(all);
  const Tensor wanted = chosen(labels_.index_select(0, objects)).to(at::kFloat);
  const Tensor found = logits.sigmoid();
  const Tensor counted = has_mask_.index_select(0, objects);
  return {(cross_entropy(logits, wanted).mean(1) * counted).sum(),
          (dice_loss((found * wanted).sum(1), found.sum(1), wanted.sum(1)) * counted).sum()};
}

}  // namespace lanner::rfdetr
