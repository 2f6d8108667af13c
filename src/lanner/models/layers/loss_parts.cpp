#include "lanner/models/layers/loss_parts.h"

#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/softplus.h>

#include "lanner/ops/gradient.h"

namespace lanner {

Tensor upload_boxes(const std::vector<Box>& boxes, Device device) {
  std::vector<float> corners;
  for (const Box& box : boxes) corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
  return upload(corners, device, {-1, 4});
}

std::pair<Tensor, Tensor> padded_objects(std::span<const Scene* const> scenes, int64_t multiple, Device device) {
  int64_t most = 1;
  for (const Scene* scene : scenes) most = std::max(most, std::ssize(scene->objects));
  most = (most + multiple - 1) / multiple * multiple;
  std::vector<float> corners;
  std::vector<int64_t> classes;
  for (const Scene* scene : scenes) {
    for (int64_t i = 0; i < most; ++i) {
      const bool real = i < std::ssize(scene->objects);
      const Box box = real ? scene->objects[i].box : Box();
      corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
      classes.push_back(real ? scene->objects[i].class_index : 0);
    }
  }
  return {upload(corners, device, {-1, most, 4}), upload(classes, device, {-1, most})};
}

Tensor cross_entropy(const Tensor& logits, const Tensor& wanted) { return at::softplus(logits) - logits * wanted; }

Tensor cosine_gaps(const Tensor& guesses, const Tensor& wanted) {
  const Tensor own = guesses.detach();
  const Tensor lengths = at::linalg_vector_norm(own, 2, -1, true) + 1e-3;
  const Tensor their_lengths = at::linalg_vector_norm(wanted, 2, -1, true);
  const Tensor scales = (lengths * (their_lengths + 1e-3)).reciprocal();
  const Tensor cosines = (own * wanted).sum(-1, true) * scales;
  return with_backward(their_lengths.gt(0).to(at::kFloat) - cosines, {guesses}, [=](const Tensor& gradient) {
    return std::vector{(own * (gradient * cosines / lengths.square())).addcmul_(wanted, gradient * scales, -1)};
  });
}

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
