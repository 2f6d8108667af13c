#include "lanner/models/families/solov2/matrix_nms.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/stack.h>

namespace lanner::solov2 {
namespace {

/// covered: [n, L] of 0 and 1 -> where the ones begin and end; L and 0 where there are none.
std::pair<Tensor, Tensor> covered_range(const Tensor& covered) {
  const int64_t length = covered.size(1);
  const Tensor positions = at::arange(length, covered.options());
  return {length - (covered * (length - positions)).amax(1), (covered * (positions + 1)).amax(1)};
}

}  // namespace

MaskSummary summarise_masks(const Tensor& features, const Tensor& kernels, bool in_bands) {
  constexpr int64_t values_at_once = 1 << 20;
  const int64_t count = kernels.size(0);
  const int64_t width = features.size(1);
  const Tensor intersections = kernels.new_zeros({count, count});
  const Tensor probability_sums = kernels.new_zeros({count});
  Tensor columns = kernels.new_zeros({count, width});
  std::vector<Tensor> rows;
  const int64_t band_rows = in_bands ? std::max<int64_t>(1, values_at_once / (count * width)) : features.size(0);
  for (const Tensor& band : features.split(band_rows)) {
    const Tensor probabilities = kernels.mm(band.flatten(0, 1).t()).sigmoid();
    const Tensor inside = probabilities.gt(0.5).to(at::kFloat);
    intersections.addmm_(inside, inside.t());
    probability_sums.add_((probabilities * inside).sum(1));
    rows.push_back(inside.view({count, -1, width}).amax(2));
    columns = at::maximum(columns, inside.view({count, -1, width}).amax(1));
  }
  const auto [left, right] = covered_range(columns);
  const auto [top, bottom] = covered_range(at::cat(rows, 1));
  return {intersections, probability_sums / intersections.diagonal().clamp_min(1),
          at::stack({left, top, right, bottom}, 1)};
}

Tensor matrix_nms(const Tensor& intersections, const Tensor& scores, const Tensor& class_indices) {
  constexpr double sigma = 2;
  const Tensor areas = intersections.diagonal();
  const Tensor places = at::arange(scores.size(0), scores.options());
  const Tensor tied_and_earlier = scores.unsqueeze(1).eq(scores).logical_and(places.unsqueeze(1).lt(places));
  const Tensor suppresses = scores.unsqueeze(1)
                                .gt(scores)
                                .logical_or(tied_and_earlier)
                                .logical_and(class_indices.unsqueeze(1).eq(class_indices));
  const Tensor unions = (areas.unsqueeze(1) + areas - intersections).clamp_min(1);
  const Tensor squares = (intersections / unions * suppresses.to(at::kFloat)).square();
  // A mask that is itself overlapped by a better one suppresses the less.
  return scores * (-sigma * (squares - squares.amax(0).unsqueeze(1)).amax(0)).exp();
}

}  // namespace lanner::solov2
