#include "lanner/models/families/solov2/locality.h"

#include <ATen/ops/cat.h>

#include "lanner/models/families/solov2/targets.h"
#include "lanner/models/layers/dynamic_masks.h"

namespace lanner::solov2 {

MaskBasis with_locality(const MaskBasis& basis, const Options& options, Size canvas) {
  const Device device = basis.kernels.device();
  // From the canvas's middle, so that the squares stay small.
  const Tensor middle =
      upload<float>({static_cast<float>(canvas.width) / 2, static_cast<float>(canvas.height) / 2}, device);
  const auto places_of = [&](std::span<const CellGrid> grids) {
    return cell_table(grids, device).narrow(1, 0, 2) - middle;
  };

  const Size cells{canvas.width / DynamicHead::stride, canvas.height / DynamicHead::stride};
  const Tensor pixels = places_of({{CellGrid{cells, {DynamicHead::stride, DynamicHead::stride}}}});
  const Tensor powers = at::cat({pixels.square(), pixels, pixels.new_ones({pixels.size(0), 1})}, 1)
                            .view({1, cells.height, cells.width, -1});
  const Tensor features =
      at::cat({basis.features.movedim(1, -1), powers.expand({basis.features.size(0), -1, -1, -1})}, 3);

  // At first the logit is 1 at the cell, and 0 half a typical object away.
  std::array<float, 5> radii{};
  for (size_t level = 0; level < radii.size(); ++level) radii[level] = largest_size(options, level) / 4;
  const auto parts = basis.kernels.split_with_sizes({options.kernel_size, 2, 1}, 2);
  const Tensor steepness = parts[1].clamp(-4, 4).exp() / by_grid(options, radii, device).square().unsqueeze(1);
  const Tensor centres = places_of(cell_grids(options, canvas));
  const Tensor constant = 1 + parts[2] - (steepness * centres.square()).sum(2, true);
  return {features.movedim(-1, 1), at::cat({parts[0], -steepness, 2 * steepness * centres, constant}, 2)};
}

}  // namespace lanner::solov2
