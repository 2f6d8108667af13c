#include "lanner/ops/oriented.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/zeros.h>

#include <map>
#include <numbers>

#include "lanner/kernels/parallel.h"
#include "lanner/ops/dispatch.h"

namespace lanner {
namespace {

/// A box with its bounds, which settle most pairs at once.
struct BoundedBox {
  OrientedBox box;
  Box bounds = bounds_of(box);

  float iou_with(const BoundedBox& other) const {
    return intersection_area(bounds, other.bounds) > 0 ? static_cast<float>(iou(box, other.box)) : 0;
  }
};

std::vector<BoundedBox> bounded_boxes(const Tensor& boxes) {
  const Tensor own = download(boxes);
  std::vector<BoundedBox> all;
  for (int64_t row = 0; row < own.numel() / 5; ++row) all.push_back({oriented_box_at(own, row)});
  return all;
}

Tensor clipped_ious(const Tensor& a, const Tensor& b) {
  const std::vector<BoundedBox> own = bounded_boxes(a), theirs = bounded_boxes(b);
  const Tensor result = a.new_empty({a.size(0), a.size(1), b.size(1)});
  float* values = floats_of(result);
  kernels::run_ranges(std::ssize(own), 32, [&, rows = a.size(1), columns = b.size(1)](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        values[row * columns + column] = own[row].iou_with(theirs[row / rows * columns + column]);
    }
  });
  return result;
}

/// In b's own frame, a's outline is pressed into b, which leaves the outline of what they share. Its area is the sum,
/// over a's four edges, of how far each rises within b times its mean x there. No quotient can pass 1, even in fp16.
Tensor integrated_ious(const Tensor& a, const Tensor& b) {
  const Tensor scales = upload<float>({length_scale, length_scale, length_scale / 2, length_scale / 2, 1}, a.device());
  const auto own = (a * scales).unsqueeze(1).split(1, 3);                                // each [N, 1, A, 1]
  const auto theirs = (b * scales).movedim(2, 1).unsqueeze(2).contiguous().split(1, 1);  // each [N, 1, 1, B]
  const Tensor across = own[0] - theirs[0], down = own[1] - theirs[1];
  const Tensor cosine = (own[4] - theirs[4]).cos(), sine = (own[4] - theirs[4]).sin();
  const Tensor reach_x = own[2] * upload<float>({-1, 1, 1, -1, -1}, a.device(), {1, 5, 1, 1});
  const Tensor reach_y = own[3] * upload<float>({-1, -1, 1, 1, -1}, a.device(), {1, 5, 1, 1});
  const Tensor x = (across * theirs[4].cos() + down * theirs[4].sin()) + (reach_x * cosine - reach_y * sine);
  const Tensor y = (down * theirs[4].cos() - across * theirs[4].sin()) + (reach_x * sine + reach_y * cosine);
  const auto within = [](const Tensor& values, const Tensor& half) { return values.maximum(half.neg()).minimum(half); };
  const auto from = [](const Tensor& corners) { return corners.narrow(1, 0, 4); };
  const auto to = [](const Tensor& corners) { return corners.narrow(1, 1, 4); };
  const Tensor pressed = within(y, theirs[3]);
  const Tensor cut = (pressed - y).abs();
  const Tensor rise = (to(y) - from(y)).abs().clamp_min(least_divisor), run = to(x) - from(x);
  const Tensor start = from(x) + from(cut).minimum(rise) / rise * run, end = to(x) - to(cut).minimum(rise) / rise * run;
  const Tensor first = within(start, theirs[2]), last = within(end, theirs[2]);
  const Tensor inside = (last - first).abs() / (end - start).abs().clamp_min(least_divisor);
  const Tensor ends = first + last;
  const Tensor shared = ((to(pressed) - from(pressed)) * (ends + inside * (start + end - ends))).sum(1, true).abs() / 8;
  return (shared / (own[2] * own[3] + theirs[2] * theirs[3] - shared).maximum(shared).clamp_min(least_divisor))
      .squeeze(1);
}

Kept searched_nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options) {
  const int64_t count = boxes.size(1);
  const Tensor packed = download(at::cat({boxes, scores.unsqueeze(2), groups.unsqueeze(2).to(at::kFloat)}, 2));
  struct Row {
    OrientedBox box;
    float score;
    float group;
  };
  std::vector<int64_t> indices(boxes.size(0) * options.limit, -1);
  kernels::run_tasks(boxes.size(0), 0, [&](int64_t image, float*) {
    const auto* rows = static_cast<const Row*>(packed.const_data_ptr()) + image * count;
    std::vector<int64_t> order;
    for (int64_t i = 0; i < count; ++i) {
      const auto& [box, score, group] = rows[i];
      if (score > options.min_score && box.width >= options.min_side && box.height >= options.min_side)
        order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return rows[i].score; });
    std::map<float, std::vector<BoundedBox>> kept;
    for (int64_t used = 0; const int64_t i : order) {
      const BoundedBox own{rows[i].box};
      std::vector<BoundedBox>& rivals = kept[rows[i].group];
      if (std::ranges::any_of(rivals, [&](const BoundedBox& better) { return own.iou_with(better) > options.iou; }))
        continue;
      rivals.push_back(own);
      indices[image * options.limit + used] = i;
      if (++used == options.limit) break;
    }
  });
  const Tensor uploaded = upload(indices, boxes.device(), {-1, options.limit});
  return {uploaded.clamp_min(0), uploaded.ge(0)};
}

/// A block of candidates at a time. Within a block, each round settles one more link of every chain.
Kept multiplied_nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options) {
  // Their number must be the same on every canvas. The smallest has 21 cells.
  const int64_t blocks = std::clamp<int64_t>(options.limit / 40, 1, 20);
  constexpr int rounds = 16;
  const int64_t count = boxes.size(1);
  const Tensor too_small = boxes.narrow(2, 2, 2).neg().amax(2).gt(-options.min_side);
  const auto [best, order] = scores.masked_fill(too_small, 0).topk(count, 1);
  const Tensor sorted = gather_rows(boxes, order), classes = gather_rows(groups, order);
  const Tensor usable = best.gt(options.min_score).to(at::kFloat).unsqueeze(1);
  std::vector<Tensor> kept;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = count * block / blocks, end = count * (block + 1) / blocks, size = end - first;
    const Tensor hits =
        integrated_ious(sorted.narrow(1, 0, end), sorted.narrow(1, first, size))
            .gt(options.iou)
            .logical_and(classes.narrow(1, 0, end).unsqueeze(2).eq(classes.narrow(1, first, size).unsqueeze(1)))
            .to(at::kFloat);
    Tensor open = usable.narrow(2, first, size);
    if (first > 0) open = (open - at::cat(kept, 2).bmm(hits.narrow(1, 0, first))).relu();
    // Made to depend on the image, or the file would store their comparison.
    const Tensor places = open * 0 + at::arange(size, open.options());
    const Tensor takes = hits.narrow(1, first, size) * places.movedim(1, 2).lt(places).to(at::kFloat);
    Tensor alive = open;
    for (int round = 0; round < rounds; ++round) alive = (open - alive.bmm(takes)).relu();
    kept.push_back(alive);
  }
  const auto padded = [&](const Tensor& values) {
    return at::cat({values, at::zeros({values.size(0), options.limit}, values.options())}, 1);
  };
  const auto [left, ranks] = padded(at::cat(kept, 2).squeeze(1) * best).topk(options.limit, 1);
  return {gather_rows(padded(order), ranks), left.gt(0)};
}

}  // namespace

OrientedBox oriented_box_at(const Tensor& boxes, int64_t row) {
  const auto own = values_of<float>(boxes).subspan(5 * row, 5);
  return {own[0], own[1], own[2], own[3], own[4]};
}

Tensor upright_bounds(const Tensor& boxes) {
  const auto parts = boxes.split(2, -1);
  const auto sides = parts[1].split(1, -1);
  const Tensor reach = (parts[1] * parts[2].cos().abs() + at::cat({sides[1], sides[0]}, -1) * parts[2].sin().abs()) / 2;
  return at::cat({parts[0] - reach, parts[0] + reach}, -1);
}

Tensor turned_by(const Tensor& vectors, const Tensor& radians) {
  const auto parts = vectors.split(1, -1);
  return vectors * radians.cos() + at::cat({parts[1].neg(), parts[0]}, -1) * radians.sin();
}

Tensor angle_of(const Tensor& vectors) {
  const auto parts = vectors.split(1, -1);
  const Tensor across = parts[0].abs(), down = parts[1].abs();
  const auto mirrored = [](const Tensor& angles, const Tensor& where, double about) {
    return angles + where.to(at::kFloat) * (angles * -2 + 2 * about);
  };
  const Tensor least = (across.minimum(down) / across.maximum(down).clamp_min(least_divisor)).atan();
  const Tensor acute = mirrored(least, down.gt(across), std::numbers::pi / 4);
  return mirrored(mirrored(acute, parts[0].lt(0), std::numbers::pi / 2), parts[1].lt(0), 0);
}

Tensor oriented_ious(const Tensor& a, const Tensor& b, const Execution& execution) {
  return uses_host_kernels(a, execution.kernels) && !execution.fixed_calls ? clipped_ious(a, b) : integrated_ious(a, b);
}

Kept oriented_nms(const Tensor& boxes, const Tensor& scores, const Tensor& groups, const NmsOptions& options,
                  const Execution& execution) {
  return (execution.fixed_calls ? multiplied_nms : searched_nms)(boxes, scores, groups, options);
}

}  // namespace lanner
