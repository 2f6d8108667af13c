#include "lanner/models/pixels.h"

#include <ATen/ops/arange.h>

namespace lanner {

Tensor scaled_pixels(const ImageBatch& images, const PixelScaling& scaling, Kernels kernels) {
  const Tensor& pixels = images.pixels;
  const auto on_device = [&](const std::array<float, 3>& values) {
    return upload(std::vector(values.begin(), values.end()), pixels.device());
  };
  const Tensor mean = on_device(scaling.mean);
  const Tensor deviation = on_device(scaling.deviation);
  const auto covered = [&](int64_t axis, int64_t side) {
    return at::arange(side, mean.options()).lt(images.extents.narrow(1, axis, 1)).to(at::kFloat).unsqueeze(2);
  };
  // Whole lines of W x 3 values at a time: a last dimension of 3 would not vectorise.
  const Tensor columns = covered(0, pixels.size(2));
  const auto along_line = [&](const Tensor& values) { return (columns * values).flatten(1).unsqueeze(1); };
  const Tensor lines = pixels.flatten(2).to(at::kFloat);
  lines.mul_(along_line(1 / (255 * deviation)))
      .sub_(along_line(mean / deviation + scaling.padding))
      .mul_(covered(1, pixels.size(1)));
  if (scaling.padding != 0) lines.add_(scaling.padding);
  const Tensor image = lines.view(pixels.sizes()).movedim(3, 1);
  return kernels == Kernels::reference && image.is_cpu() ? image.contiguous() : image;
}

}  // namespace lanner
