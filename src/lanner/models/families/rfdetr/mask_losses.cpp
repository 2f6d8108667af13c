#include "lanner/models/families/rfdetr/mask_losses.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/stack.h>

#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/sampling.h"

namespace lanner::rfdetr {
namespace {

Tensor dice_loss(const Tensor& shared, const Tensor& found, const Tensor& wanted) {
  return 1 - (2 * shared + 1) / (found + wanted + 1);
}

}  // namespace

PointSample::PointSample(const Tensor& maps, std::span<const DetrTargets* const> batch, int64_t first, size_t stage,
                         const Execution& execution)
    : counts_{batch[first]->points.at(stage).count}, first_(first), execution_(execution) {
  const Device device = maps.device();
  const int64_t count = maps.size(0);
  const auto images = batch.subspan(first, count);
  const int64_t slots = object_slots(images, device);
  std::vector<uint8_t> labels(count * slots * counts_.total());
  std::vector<float> has_mask(count * slots), places;
  for (int64_t image = 0; image < count; ++image) {
    const MaskPoints& points = images[image]->points.at(stage);
    std::ranges::copy(points.labels, labels.begin() + image * slots * counts_.total());
    std::ranges::copy(images[image]->has_mask, has_mask.begin() + image * slots);
    // Past the middles of the outer cells, a mask keeps their values.
    for (const float place : points.places) {
      const float margin = 0.5F / static_cast<float>(maps.size(places.size() % 2 == 0 ? 2 : 1));
      places.push_back(std::clamp(place, margin, 1 - margin));
    }
  }
  labels_ = upload(labels, device, {count, slots, -1});
  has_mask_ = upload(has_mask, device, {count, slots});
  features_ = sample_map(maps, upload(places, device, {count, -1, 1, 1, 2}),
                         maps.new_ones({count, counts_.total(), 1, 1}), execution)
                  .view({count, -1, width});
}

Tensor PointSample::costs(const MaskHead& head, const Tensor& states) const {
  const Tensor logits = head.logits(states, features_.narrow(1, 0, counts_.count), execution_);
  const Tensor wanted = labels_.narrow(2, 0, counts_.count).to(at::kFloat).mT();
  const Tensor found = logits.sigmoid();
  const Tensor entropies = (at::softplus(logits).sum(2, true) - logits.bmm(wanted)) / counts_.count;
  return (entropies + dice_loss(found.bmm(wanted), found.sum(2, true), wanted.sum(1, true))) * has_mask_.unsqueeze(1);
}

Tensor PointSample::losses(const MaskHead& head, const Tensor& states, const Tensor& objects,
                           const Tensor& weights) const {
  const Tensor all = head.logits(states, features_, execution_);
  const Tensor certainty = all.detach().narrow(2, 0, counts_.candidates()).abs();
  const Tensor least_certain = std::get<1>(certainty.topk(counts_.uncertain(), 2, false, false));
  const auto chosen = [&](const Tensor& values) {
    return at::cat({values.gather(2, least_certain), values.slice(2, counts_.candidates())}, 2);
  };
  const Tensor logits = chosen(all);
  const Tensor wanted = chosen(labels_.gather(1, objects.unsqueeze(2).expand_as(all))).to(at::kFloat);
  const Tensor found = logits.sigmoid();
  const Tensor dice = dice_loss((found * wanted).sum(2), found.sum(2), wanted.sum(2));
  return (at::stack({cross_entropy(logits, wanted).mean(2), dice}) * (has_mask_.gather(1, objects) * weights))
      .sum({1, 2});
}

}  // namespace lanner::rfdetr
