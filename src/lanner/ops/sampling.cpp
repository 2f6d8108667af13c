#include "lanner/ops/sampling.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros_like.h>

#include "lanner/kernels/sampling.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// Along one axis, the two cells around each place and their shares, each [places, 2]. A cell that does not exist
/// becomes the first, with no share. places: [places, 1].
std::pair<Tensor, Tensor> neighbours_along(const Tensor& places, int64_t side) {
  const Tensor position = places * side - 0.5;
  const Tensor before = position.floor();
  const Tensor rest = position - before;
  const Tensor cells = at::cat({before, before + 1}, 1);
  const Tensor outside = cells.gt(-0.5).logical_and(cells.lt(static_cast<double>(side) - 0.5)).logical_not();
  return {cells.masked_fill(outside, 0).to(at::kLong), at::cat({1 - rest, rest}, 1).masked_fill(outside, 0)};
}

Tensor gathered_samples(const Tensor& map, const Tensor& places, const Tensor& weights) {
  const int64_t images = map.size(0);
  const int64_t heads = weights.size(2);
  const int64_t taps = 4 * weights.size(3);
  const int64_t width = map.size(3) / heads;
  const auto coordinates = places.reshape({-1, 2}).split(1, 1);
  const auto [columns, across] = neighbours_along(coordinates[0], map.size(2));
  const auto [rows, down] = neighbours_along(coordinates[1], map.size(1));
  const Tensor cells = (rows * map.size(2)).unsqueeze(2) + columns.unsqueeze(1);
  const Tensor shares = (down * weights.reshape({-1, 1})).unsqueeze(2) * across.unsqueeze(1);
  const Tensor starts = at::arange(images, cells.options()).view({-1, 1, 1, 1}) * (map.size(1) * map.size(2) * heads) +
                        at::arange(heads, cells.options()).view({1, 1, -1, 1});
  const Tensor indices = cells.view({images, -1, heads, taps}) * heads + starts;
  const Tensor values = map.to(at::kFloat).reshape({-1, width}).index_select(0, indices.flatten());
  return (values.view({-1, taps, width}) * shares.view({-1, taps, 1})).sum(1).view({-1, map.size(3)});
}

Tensor host_samples(const Tensor& map, const Tensor& places, const Tensor& weights) {
  const std::array kept{map.detach().contiguous(), places.detach().contiguous(), weights.detach().contiguous()};
  const kernels::Sampling sampling{{map.size(0), map.size(1), map.size(2), map.size(3)},
                                   weights.size(1),
                                   weights.size(2),
                                   weights.size(3),
                                   floats_of(kept[0]),
                                   floats_of(kept[1]),
                                   floats_of(kept[2])};
  const Tensor output = at::empty({map.size(0) * sampling.queries, map.size(3)}, at::kFloat);
  kernels::sample(sampling, floats_of(output));
  return with_backward(output, {map, places, weights}, [sampling, kept](const Tensor& gradient) {
    std::vector gradients{at::zeros_like(kept[0]), at::empty_like(kept[1]), at::empty_like(kept[2])};
    kernels::sample_backward(sampling, floats_of(dense(gradient)), floats_of(gradients[0]), floats_of(gradients[1]),
                             floats_of(gradients[2]));
    return gradients;
  });
}

}  // namespace

Tensor sample_map(const Tensor& map, const Tensor& places, const Tensor& weights, const Execution& execution) {
  if (!uses_host_kernels(map, execution.kernels) || execution.fixed_calls)
    return gathered_samples(map, places, weights);
  return as_one_op("lanner::sample_map", {}, [&] { return host_samples(map, places, weights); });
}

}  // namespace lanner
