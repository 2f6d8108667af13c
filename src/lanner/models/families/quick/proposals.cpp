#include "lanner/models/families/quick/proposals.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>

#include <map>

#include "lanner/kernels/parallel.h"
#include "lanner/models/families/quick/angles.h"
#include "lanner/models/families/quick/network.h"
#include "lanner/models/layers/loss_parts.h"
#include "lanner/ops/dispatch.h"

namespace lanner::quick {
namespace {

/// The proposals in runs, so that memory does not grow with kept x all.
std::vector<Proposals> in_runs(const Proposals& kept) {
  constexpr int64_t at_once = 100;
  std::vector<Proposals> runs;
  for (int64_t first = 0; first < kept.scores.size(1); first += at_once) {
    const auto own = [&](const Tensor& rows) { return rows.defined() ? rows.slice(1, first, first + at_once) : rows; };
    runs.push_back({own(kept.boxes), own(kept.scores), own(kept.class_indices), own(kept.sketches)});
  }
  return runs;
}

/// [N, K, M], in operators that every runtime has.
Tensor box_overlaps(const Proposals& some, const Proposals& all) {
  const auto own = (some.boxes * length_scale).split(1, 2);
  const auto theirs = (all.boxes * length_scale).movedim(2, 1).contiguous().split(1, 1);
  const auto across = [&](size_t axis) {
    return (at::minimum(own[axis + 2], theirs[axis + 2]) - at::maximum(own[axis], theirs[axis])).relu();
  };
  const Tensor width = across(0);
  const Tensor shared = width * across(1);
  const Tensor areas = (theirs[2] - theirs[0]) * (theirs[3] - theirs[1]);
  return shared / (areas + (own[2] - own[0]) * (own[3] - own[1]) - shared).clamp_min(least_divisor);
}

Tensor of_one_class(const Proposals& some, const Proposals& all) {
  return some.class_indices.unsqueeze(2).eq(all.class_indices.unsqueeze(1)).to(at::kFloat);
}

/// Where each sketch lies on the canvas, and how it spreads there: x, y, xx, yy and xy, each [N, M, 1], in scaled
/// lengths. Moments are taken about the box's middle, so that fp16 does not lose them in a difference.
std::vector<Tensor> spreads_of(const Proposals& proposals) {
  constexpr double least_deviation = 0.04;  // of a box's side, which is about how well a box is known
  std::vector<float> table;
  for (int cell = 0; cell < sketch_cells; ++cell) {
    const int row = cell / sketch_side;
    const float x = (static_cast<float>(cell % sketch_side) + 0.5F) / sketch_side - 0.5F;
    const float y = (static_cast<float>(row) + 0.5F) / sketch_side - 0.5F;
    table.insert(table.end(), {x, y, x * x, y * y, x * y});
  }
  const Tensor weights = proposals.sketches.square().square() + 1e-6;
  const auto own = (weights / weights.sum(2, true)).matmul(upload(table, weights.device(), {-1, 5})).split(1, 2);
  const auto corners = (proposals.boxes * length_scale).split(1, 2);
  const Tensor width = corners[2] - corners[0] + length_scale;
  const Tensor height = corners[3] - corners[1] + length_scale;
  return {corners[0] + (own[0] + 0.5) * width, corners[1] + (own[1] + 0.5) * height,
          (own[2] - own[0].square() + least_deviation * least_deviation) * width.square(),
          (own[3] - own[1].square() + least_deviation * least_deviation) * height.square(),
          (own[4] - own[0] * own[1]) * width * height};
}

/// From 0 to 1, [N, K, M]: the cosine of two sketches, which tells crossing objects apart, less for each deviation
/// that lies between their middles, which tells parallel ones apart.
Tensor shape_likeness(const Proposals& some, const Proposals& all) {
  const auto unit = [](const Tensor& sketches) { return sketches / (sketches.square().sum(2, true) + 1e-6).sqrt(); };
  const std::vector<Tensor> own = spreads_of(some);
  const std::vector<Tensor> theirs = spreads_of(all);
  const auto gap = [&](size_t part) { return own[part] - theirs[part].movedim(1, 2); };
  const auto sum = [&](size_t part) { return own[part] + theirs[part].movedim(1, 2); };
  const Tensor x = gap(0), y = gap(1), xx = sum(2), yy = sum(3), xy = sum(4);
  const Tensor slant = xy / xx;
  const auto squared = [](const Tensor& gaps, const Tensor& variances) {
    return (gaps / variances.clamp_min(least_divisor).sqrt()).clamp(-64, 64).square();
  };
  const Tensor squared_deviations = squared(x, xx) + squared(y - slant * x, yy - slant * xy);
  return unit(some.sketches).bmm(unit(all.sketches).movedim(1, 2)) * (squared_deviations * -0.25).exp();
}

constexpr double least_likeness = 0.55;
constexpr double least_voting_overlap = 0.5;

/// One image's proposals of one class, laid out so that a vote vectorises.
class Voters {
 public:
  void add(const Box& box, float score) {
    const float square = 4 * score * score;
    for (size_t column = 0; const float value : {box.x1, box.y1, box.x2, box.y2, square * square})
      columns_[column++].push_back(value);
  }

  Box vote_for(const Box& box) const {
    const float *x1 = columns_[0].data(), *y1 = columns_[1].data(), *x2 = columns_[2].data(), *y2 = columns_[3].data();
    const float* strengths = columns_[4].data();
    const float left = box.x1, top = box.y1, right = box.x2, bottom = box.y2;
    const float area = box.area() + 1e-12F;
    const auto count = std::ssize(columns_[0]);
    const auto lesser = [](float a, float b) { return a < b ? a : b; };
    const auto greater = [](float a, float b) { return a > b ? a : b; };
    const auto relu = [](float a) { return (a + std::abs(a)) / 2; };
    float lefts = 0, tops = 0, rights = 0, bottoms = 0, total = 0;
#pragma omp simd reduction(+ : lefts, tops, rights, bottoms, total)
    for (int64_t i = 0; i < count; ++i) {
      const float shared =
          relu(lesser(right, x2[i]) - greater(left, x1[i])) * relu(lesser(bottom, y2[i]) - greater(top, y1[i]));
      const float either = area + std::abs((x2[i] - x1[i]) * (y2[i] - y1[i])) - shared;
      const float weight = relu(shared / either - static_cast<float>(least_voting_overlap)) * strengths[i];
      lefts += weight * x1[i];
      tops += weight * y1[i];
      rights += weight * x2[i];
      bottoms += weight * y2[i];
      total += weight;
    }
    total = std::max(total, static_cast<float>(least_divisor));
    return {lefts / total, tops / total, rights / total, bottoms / total};
  }

 private:
  std::array<std::vector<float>, 5> columns_;  ///< the corners, and the strength
};

Tensor voted_on_host(const Proposals& kept, const Proposals& all) {
  const std::array own{download(kept.boxes), download(kept.scores), download(kept.class_indices)};
  const std::array theirs{download(all.boxes), download(all.scores), download(all.class_indices)};
  const auto scores = values_of<float>(theirs[1]);
  const auto classes = values_of<int64_t>(theirs[2]);
  const auto* boxes = static_cast<const Box*>(theirs[0].const_data_ptr());
  std::map<std::pair<int64_t, int64_t>, Voters> voters;  // by image and class
  for (int64_t i = 0, count = all.scores.size(1); i < std::ssize(scores); ++i)
    voters[{i / count, classes[i]}].add(boxes[i], scores[i]);
  const auto own_scores = values_of<float>(own[1]);
  const auto own_classes = values_of<int64_t>(own[2]);
  std::vector<Box> means(own_scores.size());
  kernels::run_ranges(std::ssize(means), 128, [&, rows = kept.scores.size(1)](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      if (own_scores[row] != 0) means[row] = voters.at({row / rows, own_classes[row]}).vote_for(box_at(own[0], row));
    }
  });
  return upload_boxes(means, at::kCPU).view(kept.boxes.sizes());
}

/// Oriented boxes are averaged by their centres, sizes and codes, which do not jump.
Tensor voted_with_angles(const Proposals& kept, const Proposals& all, const Tensor& strengths,
                         const Execution& execution) {
  const Tensor oriented = as_oriented(all.boxes);
  const auto roots = oriented.narrow(2, 2, 2).relu().sqrt().split(1, 2);
  const Tensor votes = at::cat({oriented.narrow(2, 0, 2), roots[0] * roots[1], codes_of(all.boxes)}, 2);
  std::vector<Tensor> means;
  for (const Proposals& run : in_runs(kept)) {
    const Tensor overlaps = oriented_ious(as_oriented(run.boxes), oriented, execution);
    const Tensor weights = (overlaps - least_voting_overlap).relu() * of_one_class(run, all) * strengths;
    means.push_back((weights / weights.sum(2, true).clamp_min(least_divisor)).bmm(votes));
  }
  const auto parts = at::cat(means, 1).split_with_sizes({2, 1, code_size}, 2);
  return decoded(parts[0], parts[1], parts[2]);
}

}  // namespace

Proposals Proposals::selected(const Kept& kept) const {
  return {select(boxes, kept), select(scores, kept), select(class_indices, kept),
          sketches.defined() ? select(sketches, kept) : sketches};
}

Tensor voted_boxes(const Proposals& kept, const Proposals& all, const Execution& execution) {
  if (uses_host_kernels(all.boxes, execution.kernels) && !execution.fixed_calls && !all.sketches.defined() &&
      !has_angles(all.boxes))
    return voted_on_host(kept, all);
  // Doubled, so that in fp16 the weakest still counts, and the sum of all still fits.
  const Tensor strengths = (all.scores * 2).square().square().unsqueeze(1);
  if (has_angles(all.boxes)) return voted_with_angles(kept, all, strengths, execution);
  std::vector<Tensor> means;
  for (const Proposals& run : in_runs(kept)) {
    Tensor weights = (box_overlaps(run, all) - least_voting_overlap).relu() * of_one_class(run, all) * strengths;
    if (all.sketches.defined()) weights = weights * (shape_likeness(run, all) - least_likeness).relu();
    means.push_back((weights / weights.sum(2, true).clamp_min(least_divisor)).bmm(all.boxes));
  }
  return at::cat(means, 1);
}

Kept nms_by_shape(const Proposals& all, const Tensor& stacks, const NmsOptions& options) {
  constexpr int rounds = 3;
  const auto stacking = [&](const Proposals& some) {
    return stacks.index_select(0, some.class_indices.flatten()).view(some.scores.sizes());
  };
  // Classes that stack are suppressed each by itself, and the others together.
  const Tensor groups = (all.class_indices + 1) * stacking(all).to(at::kLong);
  std::vector<Tensor> indices, scores;
  Tensor open = all.scores;
  for (int round = 1;; ++round) {
    const Kept kept = nms(all.boxes, open, groups, options);
    const Proposals best = all.selected(kept);
    indices.push_back(kept.indices);
    scores.push_back(best.scores);
    if (round == rounds) break;
    for (const Proposals& run : in_runs(best)) {
      const Tensor either_stacks = at::maximum(stacking(run).unsqueeze(2), stacking(all).unsqueeze(1));
      const Tensor rivals = at::maximum(of_one_class(run, all), either_stacks.neg() + 1);
      const Tensor same =
          box_overlaps(run, all).gt(options.iou).logical_and(shape_likeness(run, all).gt(least_likeness));
      open = open * ((same.to(at::kFloat) * rivals).amax(1).neg() + 1);
    }
  }
  const auto [best, order] = at::cat(scores, 1).topk(options.limit, 1);
  return {gather_rows(at::cat(indices, 1), order), best.gt(0)};
}

}  // namespace lanner::quick
