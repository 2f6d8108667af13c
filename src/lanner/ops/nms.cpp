#include "lanner/ops/nms.h"

#include <ATen/ops/baddbmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/gt.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>

#include <map>

#include "lanner/geometry/box.h"
#include "lanner/kernels/parallel.h"
#include "lanner/ops/dispatch.h"

namespace lanner {
namespace {

struct Candidate {
  Box box;
  float score;
  float group;
};

/// The boxes kept so far in one group, laid out so that the comparison vectorises.
class KeptBoxes {
 public:
  bool suppress(const Box& box, float threshold) const {
    const float area = box.area();
    int overlapping = 0;
#pragma omp simd reduction(+ : overlapping)
    for (size_t i = 0; i < x1_.size(); ++i) {
      const Box kept{x1_[i], y1_[i], x2_[i], y2_[i]};
      const float width = (box.x2 < kept.x2 ? box.x2 : kept.x2) - (box.x1 > kept.x1 ? box.x1 : kept.x1);
      const float height = (box.y2 < kept.y2 ? box.y2 : kept.y2) - (box.y1 > kept.y1 ? box.y1 : kept.y1);
      const float shared = width * height;
      overlapping += static_cast<int>(width > 0) & static_cast<int>(shared > threshold * (area + kept.area() - shared));
    }
    return overlapping > 0;
  }

  void add(const Box& box) {
    x1_.push_back(box.x1);
    y1_.push_back(box.y1);
    x2_.push_back(box.x2);
    y2_.push_back(box.y2);
  }

 private:
  std::vector<float> x1_, y1_, x2_, y2_;
};

void keep_best(std::span<const Candidate> candidates, const NmsOptions& options, std::span<int64_t> kept) {
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(candidates); ++i) {
    const auto& [box, score, group] = candidates[i];
    if (score > options.min_score && box.width() >= options.min_side && box.height() >= options.min_side)
      order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return candidates[i].score; });
  std::map<float, KeptBoxes> groups;
  auto next = kept.begin();
  for (const int64_t i : order) {
    if (next == kept.end()) return;
    KeptBoxes& group = groups[candidates[i].group];
    if (group.suppress(candidates[i].box, static_cast<float>(options.iou))) continue;
    group.add(candidates[i].box);
    *next++ = i;
  }
}

/// int64 [N, limit], with -1 in the rows that are not used.
Tensor kept_indices(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options) {
  const int64_t count = boxes.size(1);
  const Tensor packed = download(at::cat({boxes, scores.unsqueeze(2), groups.unsqueeze(2).to(at::kFloat)}, 2));
  const auto* candidates = static_cast<const Candidate*>(packed.const_data_ptr());
  std::vector<int64_t> kept(boxes.size(0) * options.limit, -1);
  kernels::run_tasks(boxes.size(0), 0, [&](int64_t image, float*) {
    keep_best({candidates + image * count, static_cast<size_t>(count)}, options,
              std::span(kept).subspan(image * options.limit, options.limit));
  });
  return upload(kept, boxes.device(), {-1, options.limit});
}

}  // namespace

Kept nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options) {
  const Tensor indices =
      as_one_op("lanner::nms", {boxes, scores, groups, options.iou, options.min_score, options.min_side},
                [&] { return kept_indices(boxes, scores, groups, options); });
  return {indices.clamp_min(0), indices.ge(0)};
}

Tensor shared_areas(const Tensor& a, const Tensor& b) {
  const auto own = a.unsqueeze(2).unbind(3);
  const auto theirs = b.unsqueeze(1).unbind(3);
  const auto overlap = [&](size_t axis) {
    return at::minimum(own[axis + 2], theirs[axis + 2]).sub_(at::maximum(own[axis], theirs[axis])).relu_();
  };
  return overlap(0).mul_(overlap(1));
}

Tensor areas_of(const Tensor& boxes) {
  const auto sides = (boxes.narrow(2, 2, 2) - boxes.narrow(2, 0, 2)).unbind(2);
  return sides[0] * sides[1];
}

Tensor ious_of(const Tensor& a, const Tensor& b) {
  const Tensor shared = shared_areas(a, b);
  return shared.div_((areas_of(a).unsqueeze(2) + areas_of(b).unsqueeze(1)).sub_(shared).clamp_min_(1e-12));
}

Tensor survivors_of(const Tensor& boxes, const Tensor& usable, double iou) {
  constexpr int64_t rows_at_once = 512;
  const int64_t count = boxes.size(1);
  const Tensor areas = areas_of(boxes) * (iou / (1 + iou));
  // Whether each box would suppress each later one. Half precision holds that, and a sum's sign, exactly.
  const Tensor suppresses = boxes.new_zeros({boxes.size(0), count, count}, at::kHalf);
  for (int64_t first = 0; first < count; first += rows_at_once) {
    const auto rows = [&](const Tensor& values) { return values.slice(1, first, first + rows_at_once); };
    Tensor part = rows(suppresses).slice(2, first);
    at::gt_out(part, shared_areas(rows(boxes), boxes.slice(1, first)).sub_(rows(areas).unsqueeze(2)),
               areas.slice(1, first).unsqueeze(1));
  }
  suppresses.triu_(1);
  const Tensor candidates = usable.to(at::kHalf).unsqueeze(1);
  Tensor alive = candidates;
  for (int round = 0; round < nms_rounds; ++round) alive = at::baddbmm(candidates, alive, suppresses, 1, -1).relu_();
  return alive.squeeze(1).gt(0);
}

Tensor gather_rows(const Tensor& values, const Tensor& indices) {
  return values.gather(1, values.dim() == 2 ? indices : indices.unsqueeze(2).expand({-1, -1, values.size(2)}));
}

Tensor select(const Tensor& values, const Kept& kept) {
  const Tensor unused = kept.valid.logical_not();
  return gather_rows(values, kept.indices).masked_fill(values.dim() == 2 ? unused : unused.unsqueeze(2), 0);
}

}  // namespace lanner
