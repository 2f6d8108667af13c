#include "lanner/models/families/rcnn/box_coder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/smooth_l1_loss.h>

#include <cmath>

#include "lanner/models/layers/dense.h"

namespace lanner::rcnn {

Deltas BoxCoder::encode(const Box& box, const Box& reference) const {
  const float dx = box.x1 + box.width() / 2 - (reference.x1 + reference.width() / 2);
  const float dy = box.y1 + box.height() / 2 - (reference.y1 + reference.height() / 2);
  return {centre_weight * dx / reference.width(), centre_weight * dy / reference.height(),
          size_weight * std::log(box.width() / reference.width()),
          size_weight * std::log(box.height() / reference.height())};
}

Tensor BoxCoder::decode(const Tensor& deltas, const Tensor& references, const Tensor& extents) const {
  const double largest_growth = std::log(62.5);
  const Tensor corner = references.narrow(2, 0, 2);
  const Tensor sides = references.narrow(2, 2, 2) - corner;
  const Tensor centre = deltas.narrow(2, 0, 2) / centre_weight * sides + (corner + 0.5 * sides);
  const Tensor reach = (deltas.narrow(2, 2, 2) / size_weight).clamp_max(largest_growth).exp() * sides * 0.5;
  return clip_boxes(at::cat({centre - reach, centre + reach}, 2), extents);
}

Tensor regression_loss(const Tensor& deltas, const std::vector<Deltas>& targets, const std::vector<float>& weights) {
  std::vector<float> values;
  for (const Deltas& target : targets) values.insert(values.end(), target.begin(), target.end());
  const Tensor losses =
      at::smooth_l1_loss(deltas, upload(values, deltas.device(), deltas.sizes()), at::Reduction::None, 1.0 / 9);
  return (losses.sum(1) * upload(weights, deltas.device())).sum();
}

}  // namespace lanner::rcnn
