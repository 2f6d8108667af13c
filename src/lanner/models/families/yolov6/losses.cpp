#include "lanner/models/families/yolov6/losses.h"

#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/where.h>

#include "lanner/models/layers/dense.h"

namespace lanner::yolov6 {
namespace {

constexpr double tiny = 1e-10;

/// Boxes as their near and far corners, each [2, ...] with x before y.
struct Extent {
  Tensor low;
  Tensor high;

  explicit Extent(const Tensor& boxes) : Extent(boxes.movedim(-1, 0).contiguous().split(2)) {}
  explicit Extent(const std::vector<Tensor>& corners) : low(corners[0]), high(corners[1]) {}
  Tensor sides() const { return high - low; }
};

/// Nothing keeps a predicted box from being inside out, and it then has no area.
Tensor area_within(const Tensor& sides) {
  const auto both = sides.clamp_min(0).unbind();
  return both[0] * both[1];
}

/// What SIoU takes from the IoU for the centres' distance, weighted by its angle, and for the difference in shape.
Tensor siou_penalty(const Extent& a, const Extent& b, const Tensor& hull_sides) {
  const Tensor offset = (b.low + b.high - a.low - a.high) / 2;
  // sin(2 asin(x / r)) is 2 x y / r^2, which has a gradient everywhere.
  const Tensor angle = 2 * area_within(offset.abs()) / (offset.square().sum(0) + tiny) - 2;
  const Tensor distance = 2 - (angle * (offset / hull_sides).square()).exp().sum(0);
  const Tensor mismatch = (a.sides() - b.sides()).abs() / at::maximum(a.sides(), b.sides());
  return (distance + (1 - (-mismatch).exp()).square().square().sum(0)) / 2;
}

}  // namespace

Tensor varifocal_loss(const Tensor& logits, const Assignment& assignment, const Tensor& ignored) {
  const Tensor own = one_hot(assignment.labels, logits.size(2));
  const Tensor wanted = own * assignment.qualities.unsqueeze(2);
  const Tensor counted = ignored.logical_not().logical_or(assignment.labels.ge(0)).unsqueeze(2).to(at::kFloat);
  const Tensor weights = logits.sigmoid().square() * (0.75 * (counted - own)) + wanted;
  return (weights * (at::softplus(logits) - logits * wanted)).sum();
}

Tensor box_loss(const Tensor& boxes, const Assignment& assignment, const Tensor& cells, BoxLoss kind) {
  // Every cell is computed, so that the device need not say which are positive. The others get a box that is safe.
  const Tensor strides = cells.narrow(1, 2, 1);
  const Tensor positive = assignment.qualities.gt(0).unsqueeze(2);
  const Tensor safe = boxes_around(cells, at::ones_like(strides).expand({-1, 4}));
  const Extent found(at::where(positive, boxes, safe) / strides);
  const Extent wanted(at::where(positive, assignment.boxes, safe) / strides);

  const Tensor shared = area_within(at::minimum(found.high, wanted.high) - at::maximum(found.low, wanted.low));
  const Tensor either = area_within(found.sides()) + area_within(wanted.sides()) - shared + tiny;
  const Tensor hull_sides = at::maximum(found.high, wanted.high) - at::minimum(found.low, wanted.low);
  const Tensor penalty =
      kind == BoxLoss::siou ? siou_penalty(found, wanted, hull_sides) : 1 - either / (area_within(hull_sides) + tiny);
  return (assignment.qualities * (1 - shared / either + penalty)).sum();
}

}  // namespace lanner::yolov6
