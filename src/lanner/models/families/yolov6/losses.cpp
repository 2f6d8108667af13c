#include "lanner/models/families/yolov6/losses.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>

#include "lanner/models/layers/dense.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/nms.h"

namespace lanner::yolov6 {
namespace {

constexpr int64_t objects_at_once = 8;
constexpr int64_t cells_per_object = 13;

/// x1, y1, x2 and y2, each a tensor of its own, so that work on them vectorises.
using Corners = std::vector<Tensor>;

Corners corners_of(const Tensor& boxes) { return boxes.movedim(-1, 0).contiguous().unbind(); }

/// The two broadcast against each other.
Tensor iou_of(const Corners& a, const Corners& b) {
  const auto area = [](const Corners& box) {
    return (box[2] - box[0]).clamp_min_(0) * (box[3] - box[1]).clamp_min_(0);
  };
  const auto overlap = [&](size_t axis) {
    return at::minimum(a[axis + 2], b[axis + 2]).sub_(at::maximum(a[axis], b[axis])).clamp_min_(0);
  };
  const Tensor shared = overlap(0).mul_(overlap(1));
  return shared.div_((area(a) + (area(b) + 1e-9)).sub_(shared));
}

/// score x IoU^6
Tensor alignment(const Tensor& scores, const Tensor& ious) { return ious.square().pow_(3).mul_(scores); }

/// Whether each cell is positive, and the object that it then belongs to. Both are [N, cells].
std::pair<Tensor, Tensor> find_owners(const Tensor& scores, const Tensor& boxes, const Tensor& cells,
                                      const Tensor& objects, const Tensor& classes) {
  const int64_t count = cells.size(0);
  const Corners predicted = corners_of(boxes.unsqueeze(1));
  const Corners points = corners_of(cells);
  const Tensor by_class = scores.transpose(1, 2);
  const Tensor claims = scores.new_zeros({scores.size(0), count});
  const Tensor claimants = at::zeros_like(claims);  // the sum of their indices
  Tensor best_ious = at::zeros_like(claims);
  Tensor nearest = at::zeros_like(claims, at::kLong);
  for (int64_t first = 0; first < objects.size(1); first += objects_at_once) {
    const Corners own = corners_of(objects.narrow(1, first, objects_at_once).unsqueeze(2));
    const Tensor ious = iou_of(own, predicted);
    const Tensor own_scores =
        by_class.gather(1, classes.narrow(1, first, objects_at_once).unsqueeze(2).expand({-1, -1, count}));
    const auto margin = [&](size_t axis) {
      return at::minimum(points[axis] - own[axis], own[axis + 2] - points[axis]);
    };
    const Tensor inside = at::minimum(margin(0), margin(1)).gt_(0);
    const Tensor outside = 1 - inside;
    const auto [merits, chosen] =
        alignment(own_scores, ious).mul_(inside).sub_(outside).topk(std::min(cells_per_object, count), 2);
    const Tensor claimed = merits.ge(0).to(at::kFloat);
    const Tensor indices = at::arange(first, first + objects_at_once, claimed.options()).unsqueeze(1);
    claims.scatter_add_(1, chosen.flatten(1), claimed.flatten(1));
    claimants.scatter_add_(1, chosen.flatten(1), (claimed * indices).flatten(1));
    const auto [best, index] = ious.max(1);
    nearest = at::where(best.gt(best_ious), index + first, nearest);
    best_ious = at::maximum(best, best_ious);
  }
  return {claims.gt(0), at::where(claims.gt(1), nearest, claimants.to(at::kLong))};
}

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

Assignment assign_aligned(const Tensor& scores, const Tensor& boxes, const Tensor& cells,
                          std::span<const Scene* const> scenes) {
  const at::NoGradGuard no_gradient;
  const auto [objects, classes] = padded_objects(scenes, objects_at_once, scores.device());
  const auto [positive, owners] = find_owners(scores, boxes, cells, objects, classes);
  const Tensor wanted = gather_rows(objects, owners);
  const Tensor labels = classes.gather(1, owners);
  const Tensor ious = iou_of(corners_of(wanted), corners_of(boxes)) * positive.to(at::kFloat);
  const Tensor merits = alignment(scores.gather(2, labels.unsqueeze(2)).squeeze(2), ious);
  const auto best_of_owner = [&](const Tensor& values) {
    return values.new_zeros(classes.sizes()).scatter_reduce(1, owners, values, "amax").gather(1, owners);
  };
  return {labels.masked_fill(positive.logical_not(), background_label), wanted,
          merits * best_of_owner(ious) / (best_of_owner(merits) + 1e-9)};
}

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
