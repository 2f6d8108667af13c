#include "lanner/models/layers/loss_parts.h"

#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/softplus.h>

namespace lanner {

Tensor upload_boxes(const std::vector<Box>& boxes, Device device) {
  std::vector<float> corners;
  for (const Box& box : boxes) corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
  return upload(corners, device, {-1, 4});
}

Tensor cross_entropy(const Tensor& logits, const Tensor& wanted) { return at::softplus(logits) - logits * wanted; }

std::pair<Tensor, Tensor> overlaps_of(const Tensor& found, const Tensor& wanted) {
  const auto a = found.t().contiguous().split(2);
  const auto b = wanted.t().contiguous().split(2);
  const auto area = [](const Tensor& low, const Tensor& high) {
    const auto sides = (high - low).clamp_min(0).unbind();
    return sides[0] * sides[1];
  };
  const Tensor shared = area(at::maximum(a[0], b[0]), at::minimum(a[1], b[1]));
  const Tensor either = area(a[0], a[1]) + area(b[0], b[1]) - shared;
  const Tensor overlaps = shared / either;
  return {overlaps, 2 - overlaps - either / area(at::minimum(a[0], b[0]), at::maximum(a[1], b[1]))};
}

}  // namespace lanner
